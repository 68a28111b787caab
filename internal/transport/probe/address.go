package probe

import (
	"cmp"
	"context"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// NameOf returns what a finding calls an address: its host, or else the variable that holds it.
func NameOf(address policy.Address) string { return cmp.Or(address.Variable, Host(address.Written)) }

// At runs a check with the URL of an address. If a credential holds that URL, the result repeats no part of it. The
// service is the one that needs the credential.
func At(address policy.Address, getenv func(string) string, service string, check func(url string) Result) Result {
	if address.Variable != "" && getenv(address.Variable) == "" {
		return Unset(address.Variable, service)
	}
	target, err := outbound.Resolve(address, getenv)
	if err != nil {
		return Failure("%v.", err).WithFix("Correct it, and restart Remit.")
	}
	found := check(target.URL)
	if found.Status != api.SetupOK {
		found.Message = target.Redact(found.Message)
	}
	for i := range found.clock {
		found.clock[i].Name = NameOf(address)
	}
	return found
}

// ReachAddress is Reach for an address of the policy.
func ReachAddress(ctx context.Context, address policy.Address, getenv func(string) string, service string) Result {
	return At(address, getenv, service, func(url string) Result { return Reach(ctx, url) })
}

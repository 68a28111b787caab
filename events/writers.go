package events

import (
	"slices"
	"strings"
)

// writers gives the services that may write an event, by the first word of its name.
var writers = map[string][]Service{
	"policy": {Registry}, "key": {Registry}, "freeze": {Registry}, "log": {Registry}, "clock": {Registry}, "observe": {Registry},
	"session": {Registry}, "connection": {Registry},
	"intent": {Authorization}, "signing_key": {Authorization},
	"budget": {Ledger}, "limit": {Ledger}, "cost": {Ledger}, "run": {Ledger}, "task": {Ledger}, "standing": {Ledger},
	"approval": {Approval},
	"token":    {Issuer}, "use": {Issuer}, "card": {Issuer}, "transfers": {Issuer}, "rail": {Issuer},
	"settlement": {Reconciliation}, "exception": {Reconciliation},
	"checkpoint": {Audit}, "webhook": {Audit}, "payloads": {Audit}, "month": {Audit}, "delivery": {Audit, Approval, Issuer},
}

// MayWrite reports whether the service is allowed to write events of this type.
func (s Service) MayWrite(data Data) bool {
	// The ledger reads payloads when it replays a policy.
	if _, isRead := data.(*PayloadsRead); isRead && s == Ledger {
		return true
	}
	family, _, _ := strings.Cut(strings.TrimPrefix(data.Type(), "remit."), ".")
	return slices.Contains(writers[family], s)
}

// CheckWriter returns a [*Damage] if the commit has an event that its writer is not allowed to write. NATS lets each
// service write only to its own subject, so this check keeps a compromised service from forging another's events.
func (c *Commit) CheckWriter() error {
	writer := c.Writer()
	checked := "" // the type of the previous event, which need not be checked again
	return c.Each(func(event Event) error {
		if event.Data.Type() != checked && !writer.MayWrite(event.Data) {
			return damagef(c.Position, "it has the event %s, which %s may not write", Name(event.Data), writer)
		}
		checked = event.Data.Type()
		return nil
	})
}

// Writer returns the service that wrote the commit, as its subject shows.
func (c *Commit) Writer() Service {
	return Service(strings.TrimSuffix(strings.TrimPrefix(c.Subject, "remit.log."), ".0"))
}

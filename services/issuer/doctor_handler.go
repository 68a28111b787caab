package issuer

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// doctor checks the credentials and the addresses of the rails that the policy configures. It pays and issues nothing.
func (i *issuer) doctor(ctx context.Context, by commands.By[commands.None]) ([]api.SetupFinding, error) {
	rails, err := runner.Read(ctx, i.Runner, func(s *state, now time.Time) (*policy.Rails, error) {
		_, err := s.Authorize(by.KeyID, probe.Need, now)
		return s.Policy.Rails, err
	})
	if err != nil {
		return nil, err
	}
	var checks []probe.Check
	for _, section := range rails.Sections() {
		hasCredentials := true
		for _, field := range section.Credentials {
			variable := policy.SecretVariable(field.Text, "")
			hasCredentials = hasCredentials && i.Getenv(variable) != ""
			run := func(ctx context.Context) probe.Result { return i.checkCredential(ctx, rails, section.Rail, field) }
			checks = append(checks, probe.Check{Group: probe.Rails, Name: section.PathOf(field.Path), Run: run})
		}
		for _, field := range section.URLs {
			if hasCredentials {
				run := func(ctx context.Context) probe.Result {
					return probe.ReachAddress(ctx, policy.SharedAddress(field.Text), i.Getenv, string(events.Issuer))
				}
				checks = append(checks, probe.Check{Group: probe.Rails, Name: section.PathOf(field.Path), Run: run})
			}
		}
	}
	return probe.Run(ctx, checks), nil
}

func (i *issuer) checkCredential(ctx context.Context, rails *policy.Rails, rail api.Rail, field policy.RailField) probe.Result {
	variable := policy.SecretVariable(field.Text, "")
	secret := i.Getenv(variable)
	switch {
	case secret == "":
		return probe.Unset(variable, string(events.Issuer))
	case rail == api.RailCard && field.Path == "credential":
		return i.checkStripe(ctx, rails.Card.Cardholder, variable)
	case rail == api.RailX402:
		wallet, err := x402.OpenWallet(secret)
		if err != nil {
			return probe.Failure("%s %v.", variable, err).WithFix("Correct it, and restart Remit.")
		}
		return probe.OK("%s is the key of the wallet %s.", variable, wallet.Address)
	default:
		return probe.OK("%s is set.", variable)
	}
}

// checkStripe reads the cardholder for whom cards are issued, which shows that Stripe accepts the key.
func (i *issuer) checkStripe(ctx context.Context, cardholder, variable string) probe.Result {
	address := strings.TrimSuffix(i.StripeAPIURL, "/") + "/v1/issuing/cardholders/" + url.PathEscape(cardholder)
	header := http.Header{"Authorization": {"Bearer " + i.Getenv(variable)}}
	return probe.Get(ctx, address, header, func(response *http.Response) probe.Result {
		switch response.StatusCode {
		case http.StatusOK:
			return probe.OK("Stripe accepts %s, and has the cardholder.", variable)
		case http.StatusUnauthorized:
			return probe.Failure("Stripe refuses the key in %s.", variable).WithFix("Set it to a valid secret key, and restart Remit.")
		case http.StatusForbidden:
			return probe.Skipped("The key in %s may not read cardholders, so the cardholder was not checked.", variable)
		case http.StatusNotFound:
			return probe.Failure("Stripe has no cardholder %s for this key.", cardholder).
				WithFix("Correct rails.card.cardholder. Test keys and live keys see different cardholders.")
		default:
			return probe.Warning("Stripe answered %d.", response.StatusCode).WithFix("Check that Issuing is enabled for the account, and try again.")
		}
	})
}

package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/audit/internal/webhooks"
)

// doctor checks that each webhook has a secret that can sign, and that its server answers. It delivers nothing.
func (a *audit) doctor(ctx context.Context, by commands.By[commands.None]) ([]api.SetupFinding, error) {
	rules, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (*policy.Policy, error) {
		_, err := s.Authorize(by.KeyID, probe.Need, now)
		return s.Policy, err
	})
	if err != nil {
		return nil, err
	}
	var checks []probe.Check
	for _, webhook := range rules.Document.Webhooks {
		run := func(ctx context.Context) probe.Result { return a.checkWebhook(ctx, &webhook) }
		checks = append(checks, probe.Check{Group: probe.Webhooks, Name: probe.NameOf(policy.SharedAddress(webhook.URL)), Run: run})
	}
	return probe.Run(ctx, checks), nil
}

func (a *audit) checkWebhook(ctx context.Context, webhook *policy.Webhook) probe.Result {
	variable := policy.SecretVariable(webhook.Credential, "")
	secret := a.Getenv(variable)
	if secret == "" {
		return probe.Unset(variable, string(events.Audit))
	}
	if err := webhooks.CheckSecret(secret); err != nil {
		return probe.Failure("Nothing can be signed: %v.", err).WithFix("Set %s to the receiver's whole secret, and restart Remit.", variable)
	}
	return probe.ReachAddress(ctx, policy.SharedAddress(webhook.URL), a.Getenv, string(events.Audit))
}

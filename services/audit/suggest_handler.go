package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/domain/suggest"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// needGlobalPolicy admits a key that may read the policy, which concerns every tenant.
var needGlobalPolicy = catalog.Need{Scope: scope.AdminPolicy, Global: true}

// suggestPolicy returns a policy with the least that the calls of a period need. It changes nothing. By default it
// covers api.DefaultSuggestionSpan up to now.
func (a *audit) suggestPolicy(ctx context.Context, by commands.By[commands.SuggestionRequest]) (api.Suggestion, error) {
	asked := by.Input
	who, err := a.admit(ctx, by.KeyID, needGlobalPolicy, commands.Page{})
	if err := cmp.Or(err, ident.Check("approver", asked.Approver)); err != nil {
		return api.Suggestion{}, err
	}
	if asked.Until.IsZero() {
		asked.Until = who.now.Add(time.Millisecond) // The end is exclusive, and the current millisecond must count.
	}
	if asked.Since.IsZero() {
		asked.Since = asked.Until.Add(-api.DefaultSuggestionSpan)
	}
	request := suggest.Request{Tenant: asked.Tenant, Approver: asked.Approver, Since: asked.Since, Until: asked.Until, Now: who.now}
	registry, err := runner.Read(ctx, a.Runner, func(s *state, _ time.Time) (catalog.Snapshot, error) {
		request.Keys = slices.Clone(s.KeysAfter(""))
		return s.Snapshot, nil
	})
	if err != nil {
		return api.Suggestion{}, err
	}
	request.InForce = registry.Policy
	request.Base, err = basePolicy(asked.PolicyText, registry.Policy)
	if err != nil {
		return api.Suggestion{}, err
	}
	if asked.Tenant != "" && !request.Base.Tenants[asked.Tenant] {
		return api.Suggestion{}, api.CodeNotFound.Problemf("the policy has no tenant %.128q; see its list of tenants", asked.Tenant)
	}

	traffic, err := a.views.Traffic(ctx, asked.Span, asked.Tenant)
	if err != nil {
		return api.Suggestion{}, err
	}
	request.Keys, err = a.withForgottenKeys(ctx, request.Keys, traffic.Groups)
	if err != nil {
		return api.Suggestion{}, err
	}
	draft := suggest.NewDraft(request, traffic)
	usage, err := a.views.Usage(ctx, asked.Span, asked.Tenant, draft.Prices(), registry.PolicyVersion)
	if err != nil {
		return api.Suggestion{}, err
	}
	return draft.Finish(usage)
}

// basePolicy reads the policy that was sent, as it would be stored. If none was sent, it returns the one in force.
func basePolicy(sent commands.PolicyText, inForce *policy.Policy) (*policy.Policy, error) {
	if len(sent.Source) == 0 && len(sent.Files) == 0 {
		return inForce, nil
	}
	file, err := policyfile.ReadFiles(sent.AsFiles())
	if err != nil {
		return nil, err
	}
	return file.Stored()
}

package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// addStanding adds to an approval's description what it offers, and what has been voted and granted, beyond its own call.
func (v *view) addStanding(described *api.Approval) {
	described.CoveredBy = v.coveredBy
	if offer := v.offer; offer != nil {
		described.StandingOffer = &api.StandingOffer{
			MaxCalls: offer.MaxCalls, MaxFor: formatMS(offer.MaxForMS), FixableArguments: offer.Fixable,
			Covers: v.describeCover(&events.StandingTerms{MaxCalls: offer.MaxCalls, MaxForMS: offer.MaxForMS}),
		}
	}
	if v.standing.grant != nil {
		described.Standing = new(v.describeStanding(v.registry, v.now))
	}
	for i, cast := range v.votes {
		if terms := cast.standing; terms != nil {
			described.Votes[i].Standing = &api.StandingTerms{
				MaxCalls: &terms.MaxCalls, MaxFor: formatMS(terms.MaxForMS), FixedArguments: terms.Fixed,
			}
		}
	}
}

// describeStanding returns the standing approval that the approval has granted. It must have granted one.
func (a *approval) describeStanding(registry catalog.Snapshot, now time.Time) api.StandingApproval {
	g, call := &a.standing, &a.request.Call
	terms := g.grant.Standing
	described := api.StandingApproval{
		ApprovalID: a.ApprovalID, Status: g.statusAt(now),
		Tenant: a.Tenant, RunID: a.RunID, Tool: call.Tool, KeyID: a.KeyID, User: call.User,
		Source: registry.ProvenanceOf(a.agentKey, call).User, ApproverSources: g.grant.Sources,
		FixedArguments: terms.Fixed, Covers: a.describeCover(terms),
		MaxCalls: terms.MaxCalls, Uses: g.uses,
		ApprovedBy: g.grant.Approvers, ApprovedAt: g.grant.Time, ExpiresAt: g.expiresAt(), EndedAt: g.endedAt, WithdrawnBy: g.withdrawnBy,
	}
	if described.Status == api.StandingActive {
		described.CallsLeft = terms.MaxCalls - g.uses
	}
	return described
}

// describeCover says which calls a standing approval on some terms covers. Every channel shows this same text.
func (a *approval) describeCover(terms *events.StandingTerms) string {
	calls := fmt.Sprintf("Up to %d more calls", terms.MaxCalls)
	if terms.MaxCalls == 1 {
		calls = "One more call"
	}
	arguments := "any arguments that the policy allows"
	if len(terms.Fixed) > 0 {
		arguments = "the same " + strings.Join(terms.Fixed, " and ") + " as this call, and any other arguments that the policy allows"
	}
	return fmt.Sprintf("%s of %s in the run %s, within %s, from the same key and for the same user, with %s. Nobody is asked about them.",
		calls, a.request.Call.Tool, a.RunID, formatMS(terms.MaxForMS), arguments)
}

// standingInvolves reports whether a standing approval covers calls in a user's name, or was granted by them. Every one
// involves the user "".
func (a *approval) standingInvolves(user string) bool {
	isUser := func(name string) bool { return api.CanonicalUser(name) == api.CanonicalUser(user) }
	return user == "" || isUser(a.request.Call.User) || slices.ContainsFunc(a.standing.grant.Approvers, isUser)
}

package approval

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxTenantStanding limits the standing approvals that are active in one tenant.
	//remit:limit Approvals | count | Active standing approvals in one tenant | Calls can be approved only one by one
	MaxTenantStanding = 1000
	// maxChangedVotes limits how often the voters on one approval change the terms of their votes.
	//remit:limit Approvals | count | Changes to the standing terms of votes in one approval
	maxChangedVotes = 20
)

// standingOffer returns the widest terms on which an approval can be made standing now. If it cannot be, it returns the
// reason instead. The terms are never wider than those that the approvers were first shown.
func (s *state) standingOffer(a *approval) (offer *events.StandingOffer, whyNot string) {
	tool := s.Policy.Tools[a.request.Call.Tool]
	widest := s.Policy.StandingFor(tool)
	switch {
	case !a.isForCall() || a.isForPurchase():
		return nil, "Only a call of a tool can be given a standing approval."
	case widest == nil:
		return nil, "The approval policy " + a.request.Policy + " allows no standing approvals, since it has no standing."
	case a.edit != nil:
		return nil, "A call that has been edited cannot be given a standing approval."
	case a.request.Cause == api.CauseFlow:
		return nil, "A flow holds this call, and a flow's approval is never standing."
	case tool.EntryHash() != a.request.ToolHash:
		return nil, "The policy has changed since this call was made, so it cannot be given a standing approval."
	case a.request.Standing == nil:
		return nil, "This call cannot be given a standing approval, because a flow has held it or the policy allowed none when it was made."
	case s.activeStanding[a.Tenant] >= MaxTenantStanding:
		return nil, "This tenant has too many standing approvals. Withdraw some that are no longer needed."
	}
	return &events.StandingOffer{
		MaxCalls: min(a.request.Standing.MaxCalls, widest.MaxCalls),
		MaxForMS: min(a.request.Standing.MaxForMS, time.Duration(widest.MaxFor).Milliseconds()),
		Fixable:  a.request.Standing.Fixable,
	}, ""
}

// standingTerms checks the terms that a voter asks for against the offer, and fills in those that they leave out. It
// returns nil for nil.
func (s *state) standingTerms(a *approval, asked *api.StandingTerms) (*events.StandingTerms, error) {
	if asked == nil {
		return nil, nil
	}
	offer, whyNot := s.standingOffer(a)
	if offer == nil {
		return nil, api.CodeConflict.Problemf("%s Approve this call alone.", whyNot)
	}
	return termsWithin(offer, asked)
}

// termsWithin returns the terms that are asked for, or an error unless they are within an offer.
func termsWithin(offer *events.StandingOffer, asked *api.StandingTerms) (*events.StandingTerms, error) {
	terms := &events.StandingTerms{MaxCalls: *cmp.Or(asked.MaxCalls, &offer.MaxCalls), MaxForMS: offer.MaxForMS}
	if terms.MaxCalls < 1 || terms.MaxCalls > offer.MaxCalls {
		return nil, api.CodeInvalid.Problemf("The number of calls must be from 1 to %d, the approval policy's max_calls.", offer.MaxCalls)
	}
	if asked.MaxFor != "" {
		duration, err := policy.ParseDuration(asked.MaxFor)
		if err != nil || duration.Milliseconds() > offer.MaxForMS {
			return nil, api.CodeInvalid.Problemf("The time must be a duration with its unit, such as 15m, and at most %s, "+
				"the approval policy's max_for.", formatMS(offer.MaxForMS))
		}
		terms.MaxForMS = duration.Milliseconds()
	}
	for _, name := range asked.FixedArguments {
		if !slices.Contains(offer.Fixable, name) {
			return nil, api.CodeInvalid.Problemf("An argument can be fixed only if this call has it and the tool lists it under "+
				"visible_arguments. Those that can: %s.", cmp.Or(strings.Join(offer.Fixable, ", "), "none"))
		}
	}
	terms.Fixed = sortedSet(asked.FixedArguments)
	return terms, nil
}

// repeatsVote reports whether the terms that a user asks for are those of the vote that they have cast.
func (a *approval) repeatsVote(user string, asked *api.StandingTerms) bool {
	cast := a.termsOf(user)
	if asked == nil || cast == nil {
		return asked == nil && cast == nil
	}
	terms, err := termsWithin(a.request.Standing, asked)
	return err == nil && equalTerms(terms, cast)
}

// termsOf returns the standing terms of a user's vote, or nil if they have cast none or a plain one.
func (a *approval) termsOf(user string) *events.StandingTerms {
	if at := slices.IndexFunc(a.votes, func(v vote) bool { return v.By.User == user }); at >= 0 {
		return a.votes[at].standing
	}
	return nil
}

// agreedTerms returns the terms to which every supporter has agreed, once voter has voted with the given terms. These
// are the fewest calls, the shortest time, and every argument that anyone has fixed. It returns nil if any supporter has
// approved only the call itself.
func (a *approval) agreedTerms(supporters []events.Actor, voter string, terms *events.StandingTerms) *events.StandingTerms {
	if terms == nil {
		return nil
	}
	agreed := *terms
	for _, supporter := range supporters {
		if supporter.User == voter {
			continue
		}
		theirs := a.termsOf(supporter.User)
		if theirs == nil {
			return nil
		}
		agreed.MaxCalls = min(agreed.MaxCalls, theirs.MaxCalls)
		agreed.MaxForMS = min(agreed.MaxForMS, theirs.MaxForMS)
		agreed.Fixed = sortedSet(slices.Concat(agreed.Fixed, theirs.Fixed))
	}
	return &agreed
}

func equalTerms(a, b *events.StandingTerms) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.MaxCalls == b.MaxCalls && a.MaxForMS == b.MaxForMS && slices.Equal(a.Fixed, b.Fixed)
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func formatMS(milliseconds int64) string {
	return policy.Duration(time.Duration(milliseconds) * time.Millisecond).InDays()
}

// Package approval asks people about calls and budgets, through the API and in Slack, and records what they say.
package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
)

// An approval that has ended is remembered for Memory, unless maxRemembered later ones have ended too.
const (
	Memory        = 24 * time.Hour
	maxRemembered = 100_000
)

type state struct {
	*catalog.Catalog
	byID map[string]*approval
	// byCall holds the latest approval of each call that is still open. A budget's belongs to no call.
	byCall map[string]*approval
	// lastAsked holds, for each intent, the approval that has last put a question to it.
	lastAsked map[events.IntentKey]*approval
	// listed is in the order of opening, and may hold some that are forgotten.
	listed []*approval
	opened uint64
	ending schedule.Timers[*approval]
	ended  []*approval // in the order of ending
	cards  outbox.Queue[struct{}]
	// withVoidVotes holds the open approvals that have a revoked key's vote, until its end is recorded.
	withVoidVotes map[string]*approval
}

func newState() *state {
	return &state{
		Catalog: catalog.New(), byID: map[string]*approval{}, byCall: map[string]*approval{}, lastAsked: map[events.IntentKey]*approval{},
		withVoidVotes: map[string]*approval{},
	}
}

func (s *state) Observe(commit *events.Commit) error {
	defer s.forget(commit.Time)
	revoked := map[string]bool{} // one commit may end hundreds of keys, which are all looked for in one pass
	err := commit.Each(func(event events.Event) error {
		if revocation, ok := event.Data.(*events.KeyRevoked); ok {
			revoked[revocation.KeyID] = true
		}
		return s.observe(event)
	})
	if len(revoked) > 0 {
		s.observeRevocations(revoked)
	}
	return err
}

func (s *state) observe(event events.Event) error {
	if err := s.Fold(event); err != nil {
		return err
	}
	switch data := event.Data.(type) {
	case *events.BudgetDeferred:
		s.observeDeferred(data, event.Time)
	case *events.IntentKept:
		if a := s.byCall[data.CallID]; a != nil && a.ApprovalID == data.ApprovalID {
			a.kept = data
			s.planCard(a)
		}
	case *events.BudgetReserved:
		if a := s.byCall[data.CallID]; a != nil {
			a.used = true
			s.close(a, api.ApprovalWithdrawn)
		}
	case *events.IntentDenied:
		if !s.Voids(&data.Call) {
			s.release(data.CallID)
		}
	case *events.BudgetRefused:
		if events.IsDecision(data.Reason) {
			s.release(data.CallID)
		}
	case *events.IntentDismissed:
		s.release(data.CallID)
	case *events.BudgetSettled:
		s.release(data.CallID)
	case *events.BudgetExpired:
		s.release(data.CallID)
	case *events.PayloadsErased:
		s.observeErasure(data.Erasure)
	}
	return nil
}

func (s *state) observeDeferred(deferred *events.BudgetDeferred, now time.Time) {
	asked := deferred.Opens
	if deferred.ApprovalID == "" || (asked != nil && asked.Extension == nil) {
		s.close(s.byCall[deferred.CallID], api.ApprovalWithdrawn) // the call needs none any more, or another
	}
	if asked == nil {
		return
	}
	s.opened++
	a := &approval{
		ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID, CallRef: deferred.CallRef}, request: asked, number: s.opened,
		tool: s.Policy.Tools[asked.Call.Tool], edit: asked.Edit, requestedAt: now, expiresAt: deferred.ExpiresAt,
	}
	a.timer = s.ending.Add(a, a.expiresAt)
	s.byID[a.ApprovalID], s.listed = a, append(s.listed, a)
	if a.isOfCall() {
		s.release(a.CallID)
		s.byCall[a.CallID] = a
	}
	if approvers := s.approvers(a); approvers != nil {
		a.card.channel = approvers.SlackChannel
	}
	if a.isOfCall() && !a.isOfPurchase() && a.tool == nil {
		s.close(a, api.ApprovalWithdrawn)
	}
	s.planCard(a)
}

func (s *state) observeErasure(erasure api.Erasure) {
	for _, a := range s.byID {
		if erasure.Covers(a.Tenant, a.RunID, a.request.Call.User) && !a.erased {
			if a.erased = true; a.isOfCall() {
				s.close(a, api.ApprovalWithdrawn)
			}
			s.changed(a)
		}
	}
}

// release is for a call that has closed. Its arguments are shown no more.
func (s *state) release(callID string) {
	if a := s.byCall[callID]; a != nil {
		a.released = true
		s.close(a, api.ApprovalWithdrawn)
		delete(s.byCall, callID)
	}
}

// close has an approval end at once, unless it is nil or its end is settled.
func (s *state) close(a *approval, status api.ApprovalStatus) {
	if a != nil && a.status == "" {
		s.ending.Remove(a.timer)
		a.status, a.timer = status, s.ending.Add(a, time.Time{})
		delete(s.withVoidVotes, a.ApprovalID)
	}
}

func (s *state) Due(now time.Time) events.Data {
	if due := s.ending.Due(now); due != nil {
		return &events.ApprovalEnded{ApprovalRef: due.Value.ApprovalRef, Status: due.Value.statusAt(now)}
	}
	if voided := s.voidVote(); voided != nil {
		return voided
	}
	if oldest, full := s.cards.Overflow(); full {
		return &events.DeliveryFailed{Delivery: s.byID[oldest.ID].delivery(), Cause: "too many cards were waiting for it"}
	}
	return nil
}

// Apply passes over an approval that has been forgotten, as a replay may find it.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.DeliveryFailed:
		if a := s.byID[data.ID]; a != nil {
			a.card.settled, a.card.failure = a.card.revision+1, data.Cause
			s.planCard(a)
		}
	case interface{ Approval() *events.ApprovalRef }:
		if a := s.byID[data.Approval().ApprovalID]; a != nil {
			s.apply(a, event)
			s.noteVoidVotes(a)
		}
	}
	return nil
}

// apply never changes what a copy of the approval can see.
func (s *state) apply(a *approval, event events.Event) {
	switch data := event.Data.(type) {
	case *events.ApprovalVoted:
		a.addVote(&data.Act, data.Verdict, event.Time)
		if data.Verdict == api.VoteDeny {
			s.close(a, api.ApprovalDenied)
		}
	case *events.ApprovalVoteVoided:
		a.removeVote(data.Voter.KeyID)
	case *events.ApprovalBypassed:
		a.addVote(&data.Act, api.VoteBypass, event.Time)
	case *events.ApprovalEdited:
		a.edit, a.edition, a.votes = &data.Edit, a.edition+1, nil
	case *events.ApprovalAsked:
		a.note(data.By)
		a.questions, s.lastAsked[a.WithoutTask()] = append(a.questions, question{asked: data, askedAt: event.Time}), a
	case *events.ApprovalAnswered:
		a.questions = slices.Clone(a.questions)
		a.questions[len(a.questions)-1].answer, a.questions[len(a.questions)-1].answeredAt = data, event.Time
	case *events.ApprovalEnded:
		s.ending.Remove(a.timer)
		a.status, a.endedAt = data.Status, event.Time
		s.ended = append(s.ended, a)
	case *events.ApprovalRefused:
		a.note(data.By)
		a.refusals++
		return
	case *events.ApprovalRead:
		a.note(data.By)
		return
	case *events.ApprovalShown:
		a.card.channelID, a.card.ts, a.card.settled, a.card.failure = data.Channel, data.TS, data.Revision+1, ""
		s.planCard(a)
		return
	}
	s.changed(a)
}

func (s *state) forget(now time.Time) {
	for len(s.ended) > maxRemembered || (len(s.ended) > 0 && now.Sub(s.ended[0].endedAt) > Memory) {
		a := s.ended[0]
		s.ended[0], s.ended = nil, s.ended[1:]
		if s.byCall[a.CallID] == a {
			delete(s.byCall, a.CallID)
		}
		if s.lastAsked[a.WithoutTask()] == a {
			delete(s.lastAsked, a.WithoutTask())
		}
		delete(s.byID, a.ApprovalID)
		s.cards.Remove(a.card.lane, a.ApprovalID)
	}
	if len(s.listed) > 2*len(s.byID) {
		s.listed = slices.DeleteFunc(s.listed, func(a *approval) bool { return s.byID[a.ApprovalID] == nil })
	}
}

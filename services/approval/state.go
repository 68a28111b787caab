package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
)

const (
	// endedRetention limits how long an approval stays in the state after it has ended.
	endedRetention = 24 * time.Hour
	// maxEnded limits how many ended approvals stay in the state. Past it, the oldest are forgotten early.
	maxEnded = 100_000
)

// state holds the open approvals, those that ended recently, and the registry's policy and keys.
type state struct {
	*catalog.Catalog

	byID map[string]*approval
	// byCall holds the latest approval of each call that is still open. Budget extensions are not in it.
	byCall map[string]*approval
	// lastAsked holds, for each intent, the approval in which the agent was last asked a question.
	lastAsked map[events.IntentKey]*approval
	// withVoidVotes holds the open approvals that have a vote from a revoked key, until approval.vote_voided removes it.
	withVoidVotes map[string]*approval

	// listed is in the order of opening. It is compacted only now and then, so it may hold forgotten approvals.
	listed []*approval
	// lastSequence is the sequence number of the approval that was opened last.
	lastSequence uint64
	// endTimers has a timer for each approval whose end has not been recorded.
	endTimers schedule.Timers[*approval]
	// ended is in the order of ending.
	ended []*approval
	// An approval that grants a standing approval is not in ended. It is counted in activeStanding, by tenant, until the
	// ledger ends the standing approval, and then joins endedStanding.
	activeStanding map[string]int
	endedStanding  []*approval

	// cards holds the cards to post or update. A job's id is the approval's, and its value is the channel's name.
	cards outbox.Queue[string]
}

func newState() *state {
	return &state{
		Catalog:        catalog.New(),
		byID:           map[string]*approval{},
		byCall:         map[string]*approval{},
		lastAsked:      map[events.IntentKey]*approval{},
		withVoidVotes:  map[string]*approval{},
		activeStanding: map[string]int{},
	}
}

// approvalPolicy returns an approval's policy as it is now, so that a change of who may vote takes effect at once. It
// returns nil if that policy has been removed.
func (s *state) approvalPolicy(a *approval) *policy.ApprovalPolicy {
	return s.Policy.Approvals[a.request.Policy]
}

// Observe folds in a commit that has been read from the log. The service's own events are folded in by Apply.
func (s *state) Observe(commit *events.Commit) error {
	defer s.forgetEnded(commit.Time)
	// One commit can revoke hundreds of keys. They are collected so that the approvals are scanned only once.
	revoked := map[string]bool{}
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
	s.observeStanding(event)
	switch data := event.Data.(type) {
	case *events.UserRevoked:
		s.observeUserRevoked(data)
	case *events.BudgetDeferred:
		s.observeDeferred(data, event.Time)
	case *events.IntentKept:
		if a := s.byCall[data.CallID]; a != nil && a.ApprovalID == data.ApprovalID {
			a.stored = data
			s.queueCard(a)
		}
	case *events.BudgetReserved:
		if a := s.byCall[data.CallID]; a != nil {
			a.used = true
			s.endNow(a, api.ApprovalWithdrawn)
		}
	case *events.IntentDenied:
		if !s.Voids(&data.Call) {
			s.closeCall(data.CallID)
		}
	case *events.BudgetRefused:
		if events.IsDecision(data.Reason) {
			s.closeCall(data.CallID)
		}
	case *events.IntentDismissed:
		s.closeCall(data.CallID)
	case *events.BudgetSettled:
		s.closeCall(data.CallID)
	case *events.BudgetExpired:
		s.closeCall(data.CallID)
	case *events.PayloadsErased:
		s.observeErasure(data.Erasure)
	}
	return nil
}

// observeDeferred handles a call that has to wait. Its earlier approval is withdrawn if the call now waits for no
// approval at all, or for a new approval of the call itself.
func (s *state) observeDeferred(deferred *events.BudgetDeferred, now time.Time) {
	request := deferred.Opens
	needsNone := deferred.ApprovalID == ""
	needsAnother := request != nil && request.Extension == nil
	if needsNone || needsAnother {
		s.endNow(s.byCall[deferred.CallID], api.ApprovalWithdrawn)
	}
	if request != nil {
		s.open(deferred, now)
	}
}

// agentKeyOf returns the key that made a call. If the ledger was so far behind that the key has been forgotten, it returns
// one with no scopes that states only the call's trusted user.
func (s *state) agentKeyOf(call *events.Call) *catalog.Key {
	if key := s.Key(call.KeyID); key != nil {
		return key
	}
	return &catalog.Key{KeyCreated: &events.KeyCreated{KeyID: call.KeyID, Grant: api.Grant{Tenant: call.Tenant, User: call.Verified().User}}}
}

// open adds the approval that a deferral opens.
func (s *state) open(deferred *events.BudgetDeferred, now time.Time) {
	s.lastSequence++
	a := &approval{
		ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID, CallRef: deferred.CallRef},
		request:     deferred.Opens,
		sequence:    s.lastSequence,
		tool:        s.Policy.Tools[deferred.Opens.Call.Tool],
		agentKey:    s.agentKeyOf(&deferred.Opens.Call),
		edit:        deferred.Opens.Edit,
		requestedAt: now,
		expiresAt:   deferred.ExpiresAt,
	}
	a.timer = s.endTimers.Add(a, a.expiresAt)
	s.byID[a.ApprovalID] = a
	s.listed = append(s.listed, a)
	if a.isForCall() {
		s.closeCall(a.CallID)
		s.byCall[a.CallID] = a
	}
	if approvalPolicy := s.approvalPolicy(a); approvalPolicy != nil {
		a.card.channel, a.card.address = cardDestination(approvalPolicy)
	}
	if a.isForCall() && !a.isForPurchase() && a.tool == nil {
		s.endNow(a, api.ApprovalWithdrawn) // the tool is no longer in the policy
	}
	s.queueCard(a)
}

// observeErasure withdraws the approvals of calls whose payloads are gone, and has their cards shown without the text.
func (s *state) observeErasure(erasure api.Erasure) {
	for _, a := range s.byID {
		if a.erased || !erasure.Covers(a.Tenant, a.RunID, a.request.Call.User) {
			continue
		}
		a.erased = true
		if a.isForCall() {
			s.endNow(a, api.ApprovalWithdrawn)
		}
		s.reviseCard(a)
	}
}

// closeCall detaches a call's latest approval from it, and withdraws that approval if it is still open.
func (s *state) closeCall(callID string) {
	a := s.byCall[callID]
	if a == nil {
		return
	}
	a.callClosed = true
	s.endNow(a, api.ApprovalWithdrawn)
	delete(s.byCall, callID)
}

// endNow fixes an approval's final status, and makes its approval.ended event due at once. It does nothing if the
// approval is nil or already has a final status.
func (s *state) endNow(a *approval, status api.ApprovalStatus) {
	if a == nil || a.status != "" {
		return
	}
	a.status = status
	s.endTimers.Remove(a.timer)
	a.timer = s.endTimers.Add(a, time.Time{})
	delete(s.withVoidVotes, a.ApprovalID)
}

// Due returns the next event that the service has to record without being asked, or nil if there is none.
func (s *state) Due(now time.Time) events.Data {
	if timer := s.endTimers.Due(now); timer != nil {
		return timer.Value.endEvent(now)
	}
	if voided := s.nextVoidVote(); voided != nil {
		return voided
	}
	if oldest, full := s.cards.Overflow(); full {
		return s.byID[oldest.ID].cardFailed("too many cards were waiting for it")
	}
	return nil
}

// Apply folds in one of the service's own events. It ignores an event about an approval that has been forgotten, which
// can happen during a replay.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.DeliveryFailed:
		if a := s.byID[data.ID]; a != nil {
			s.applyCardFailed(a, data)
		}
	case interface{ Approval() *events.ApprovalRef }:
		if a := s.byID[data.Approval().ApprovalID]; a != nil {
			s.apply(a, event)
			s.indexVoidVotes(a)
		}
	}
	return nil
}

// apply folds an event into its approval. Unless the event changes nothing that a card shows, the card is revised.
func (s *state) apply(a *approval, event events.Event) {
	switch data := event.Data.(type) {
	case *events.ApprovalVoted:
		a.addVote(vote{Act: &data.Act, verdict: data.Verdict, at: event.Time, standing: data.Standing})
		if data.Verdict == api.VoteDeny {
			s.endNow(a, api.ApprovalDenied)
		}
	case *events.ApprovalVoteVoided:
		a.removeVote(data.Voter.KeyID)
	case *events.ApprovalBypassed:
		a.addVote(vote{Act: &data.Act, verdict: api.VoteBypass, at: event.Time})
	case *events.ApprovalEdited:
		a.edit = &data.Edit
		a.editCount++
		a.votes = nil
	case *events.ApprovalAsked:
		a.addInteraction(data.By)
		a.questions = append(a.questions, question{asked: data, askedAt: event.Time})
		s.lastAsked[a.WithoutTask()] = a
	case *events.ApprovalAnswered:
		a.addAnswer(data, event.Time)
	case *events.ApprovalEnded:
		s.applyEnded(a, data, event.Time)
	case *events.ApprovalStandingWithdrawn:
		a.addInteraction(data.By)
		a.standing.withdrawnBy = data.By.Name()
	case *events.ApprovalRefused:
		a.addInteraction(data.By)
		a.refusalCount++
		return
	case *events.ApprovalRead:
		a.addInteraction(data.By)
		return
	case *events.ApprovalShown:
		s.applyCardShown(a, data)
		return
	}
	s.reviseCard(a)
}

func (s *state) applyEnded(a *approval, ended *events.ApprovalEnded, now time.Time) {
	a.status = ended.Status
	a.endedAt = now
	a.coveredBy = ended.CoveredBy
	s.endTimers.Remove(a.timer)
	if ended.Grant == nil || ended.Grant.Standing == nil {
		s.ended = append(s.ended, a)
		return
	}
	a.standing.grant = ended.Grant
	s.activeStanding[a.Tenant]++
}

// forgetEnded drops the ended approvals that are past endedRetention or maxEnded.
func (s *state) forgetEnded(now time.Time) {
	s.ended = s.forgetOldest(s.ended, now)
	s.endedStanding = s.forgetOldest(s.endedStanding, now)
	if len(s.listed) > 2*len(s.byID) {
		s.listed = slices.DeleteFunc(s.listed, s.isForgotten)
	}
}

// forgetOldest is forgetEnded for one list, and returns the rest of it.
func (s *state) forgetOldest(ended []*approval, now time.Time) []*approval {
	for len(ended) > maxEnded || (len(ended) > 0 && now.Sub(cmp.Or(ended[0].standing.endedAt, ended[0].endedAt)) > endedRetention) {
		a := ended[0]
		ended[0] = nil // or the slice's array would keep the approval in memory
		ended = ended[1:]
		if s.byCall[a.CallID] == a {
			delete(s.byCall, a.CallID)
		}
		if s.lastAsked[a.WithoutTask()] == a {
			delete(s.lastAsked, a.WithoutTask())
		}
		delete(s.byID, a.ApprovalID)
		s.cards.Remove(a.card.partition, a.ApprovalID)
	}
	return ended
}

func (s *state) isForgotten(a *approval) bool { return s.byID[a.ApprovalID] == nil }

package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// standing is a standing approval, from its grant until standing.ended. The approval service grants it and takes its
// withdrawal. The ledger decides which calls it covers (standing_cover.go), and counts them.
type standing struct {
	events.ApprovalRef
	*standingBasis
	grant *events.Grant
	uses  int64
	// opened is set by standing.opened. It covers no call before that.
	opened bool
	// end is set as soon as something has ended it, and makes standing.ended due.
	end api.StandingStatus
	// timer is due when standing.opened or standing.ended is.
	timer *schedule.Entry[*standing]
}

// standingBasis is what the ledger knew when it asked for an approval that may be made standing.
type standingBasis struct {
	// asked is the call that the approvers are shown.
	asked *events.IntentCleared
	// run is that call's run. A later run with the same id is another run.
	run *run
	// labels are those that the run had, and gives are those of the call's own tool.
	labels, gives []string
}

// knows reports whether the approvers could know of a label: the run had it, or the call that they approved gives it.
func (b *standingBasis) knows(label string) bool {
	return slices.Contains(b.labels, label) || slices.Contains(b.gives, label)
}

func (g *standing) expiresAt() time.Time { return g.grant.Time.Add(g.grant.Standing.MaxFor()) }

// standings holds the standing approvals whose end has not been recorded.
type standings struct {
	byID map[string]*standing
	// byRun holds the same ones, in the order in which they were granted.
	byRun  map[runKey][]*standing
	timers schedule.Timers[*standing]
	// keepsOnPolicyChange is set in a replay, where the proposed policy is not the one that the approvers granted under.
	// The real standing.ended then ends a standing approval whose real policy has changed.
	keepsOnPolicyChange bool
}

func newStandings() standings {
	return standings{byID: map[string]*standing{}, byRun: map[runKey][]*standing{}}
}

func (all *standings) schedule(g *standing, at time.Time) {
	all.timers.Remove(g.timer)
	g.timer = all.timers.Add(g, at)
}

// end makes a standing approval's standing.ended due. It does nothing for nil, for an empty status, or if the end is
// due already.
func (all *standings) end(g *standing, status api.StandingStatus) {
	if g != nil && status != "" && g.end == "" {
		g.end = status
		all.schedule(g, time.Time{})
	}
}

// noteStandingBasis keeps what a standing approval would need, if a deferral opens an approval that offers one. The run
// must have been touched.
func (s *state) noteStandingBasis(r *request, deferred *events.BudgetDeferred) {
	if deferred.Opens == nil || deferred.Opens.Standing == nil || r.tool == nil {
		return
	}
	basis := &standingBasis{asked: r.IntentCleared, run: s.runs[runKey{r.Tenant, r.RunID}], gives: r.tool.Gives}
	for _, label := range basis.run.labels {
		basis.labels = append(basis.labels, label.name)
	}
	s.approvals.byID[deferred.ApprovalID].basis = basis
}

// observeForStanding folds the events of other services that grant or end standing approvals. The catalog must have
// folded the event, and the open approvals must not have.
func (s *state) observeForStanding(data events.Data) {
	switch data := data.(type) {
	case *events.ApprovalEnded:
		s.observeStandingGrant(data)
	case *events.ApprovalEdited:
		if open := s.approvals.byID[data.ApprovalID]; open != nil {
			open.basis = nil // an edited call is neither given a standing approval nor covered by one
		}
	case *events.ApprovalStandingWithdrawn:
		s.standings.end(s.standings.byID[data.ApprovalID], api.StandingWithdrawn)
	case *events.PolicyApplied, *events.LogRecovered:
		s.endStandingsBy(s.voidsStanding)
	case *events.KeyRevoked:
		s.endStandingsBy(s.revokesStanding)
	case *events.UserRevoked:
		s.endStandingsBy(func(g *standing) api.StandingStatus {
			if s.Key(g.KeyID) == nil && data.Covers(g.Tenant, g.asked.Verified().User) { // a key in memory has its own event
				return api.StandingKeyRevoked
			}
			return ""
		})
	}
}

func (s *state) observeStandingGrant(ended *events.ApprovalEnded) {
	open := s.approvals.byID[ended.ApprovalID]
	if open == nil || open.basis == nil || ended.Grant == nil || ended.Grant.Standing == nil {
		return
	}
	g := &standing{ApprovalRef: open.ApprovalRef, standingBasis: open.basis, grant: ended.Grant}
	key := g.run.key
	s.standings.byID[g.ApprovalID] = g
	s.standings.byRun[key] = append(s.standings.byRun[key], g)
	s.standings.schedule(g, g.expiresAt())
	s.standings.end(g, s.voidsStanding(g))
	if s.runs[key] != g.run {
		s.standings.end(g, api.StandingRunClosed)
	}
	s.standings.followLabels(g)
}

// followLabels ends a standing approval if its run has a label that the approvers did not know of. Otherwise it makes
// standing.opened due once the run has all of the tool's own labels, so that a covered call is never the one to give the
// run a label. For a tool with no labels that is at once, and for any other at the latest when the approved call is allowed.
func (all *standings) followLabels(g *standing) {
	isUnknown := func(label runLabel) bool { return !g.knows(label.name) }
	isMissing := func(label string) bool { return g.run.label(label) == nil }
	switch {
	case slices.ContainsFunc(g.run.labels, isUnknown):
		all.end(g, api.StandingNewLabel)
	case !g.opened && !slices.ContainsFunc(g.gives, isMissing):
		all.schedule(g, time.Time{})
	}
}

// endStandingsBy ends each standing approval for which judge returns a status. It goes in order of id, so that every
// fold of the log gives the same state.
func (s *state) endStandingsBy(judge func(*standing) api.StandingStatus) {
	ended := map[string]api.StandingStatus{}
	for id, g := range s.standings.byID {
		if status := judge(g); status != "" {
			ended[id] = status
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ended)) {
		s.standings.end(s.standings.byID[id], ended[id])
	}
}

// voidsStanding returns the status with which the registry, as it is now, ends a standing approval, or "".
func (s *state) voidsStanding(g *standing) api.StandingStatus {
	tool := s.Policy.Tools[g.asked.Tool]
	hasChanged := tool.EntryHash() != g.grant.ToolHash || s.Policy.ApprovalFor(tool).Hash() != g.grant.PolicyHash
	switch {
	case s.PrecedesLoss(&g.asked.Call):
		return api.StandingLogRecovered
	case hasChanged && !s.standings.keepsOnPolicyChange:
		return api.StandingPolicyChanged
	default:
		return s.revokesStanding(g)
	}
}

// revokesStanding returns api.StandingKeyRevoked if the agent's key or a voter's has been revoked, and otherwise "". An
// agent's key that has been forgotten was not revoked, and may come back.
func (s *state) revokesStanding(g *standing) api.StandingStatus {
	if agent := s.Key(g.KeyID); (agent != nil && agent.RevokedVersion != 0) || s.VoidsGrant(g.grant) {
		return api.StandingKeyRevoked
	}
	return ""
}

// nextStandingEvent returns the standing.opened or standing.ended that is due, or nil.
func (s *state) nextStandingEvent(now time.Time) events.Data {
	due := s.standings.timers.Due(now)
	if due == nil {
		return nil
	}
	switch g := due.Value; {
	case g.end != "":
		return &events.StandingEnded{ApprovalRef: g.ApprovalRef, Status: g.end, Uses: g.uses}
	case !now.Before(g.expiresAt()):
		return &events.StandingEnded{ApprovalRef: g.ApprovalRef, Status: api.StandingExpired, Uses: g.uses}
	default:
		return &events.StandingOpened{ApprovalRef: g.ApprovalRef, Releases: s.releasedBy(g, now)}
	}
}

// applyOpened, like the other folds below, ignores a standing approval that it does not know. That happens in a replay.
func (all *standings) applyOpened(opened *events.StandingOpened) {
	g := all.byID[opened.ApprovalID]
	if g == nil {
		return
	}
	g.opened = true
	if g.end == "" {
		all.schedule(g, g.expiresAt())
	}
}

// applyReserved counts an allowed call against the standing approval that covers it, if one does. The call's run must have
// taken its labels.
func (all *standings) applyReserved(r *request, use *events.StandingUse) {
	if r.givesLabels() {
		for _, g := range all.byRun[runKey{r.Tenant, r.RunID}] {
			all.followLabels(g)
		}
	}
	if use == nil || all.byID[use.ApprovalID] == nil {
		return
	}
	g := all.byID[use.ApprovalID]
	g.uses = use.Uses
	if g.uses >= g.grant.Standing.MaxCalls {
		all.end(g, api.StandingUsedUp)
	}
}

func (all *standings) applyRunClosed(key runKey) {
	for _, g := range all.byRun[key] {
		all.end(g, api.StandingRunClosed)
	}
}

func (all *standings) applyEnded(ended *events.StandingEnded) {
	g := all.byID[ended.ApprovalID]
	if g == nil {
		return
	}
	all.timers.Remove(g.timer)
	delete(all.byID, g.ApprovalID)
	key := g.run.key
	all.byRun[key] = slices.DeleteFunc(all.byRun[key], func(other *standing) bool { return other == g })
	if len(all.byRun[key]) == 0 {
		delete(all.byRun, key)
	}
}

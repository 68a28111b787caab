package offline

import (
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
)

// The default settings that the manual states.
const (
	holdLifetime = 30*time.Second + 5*time.Minute
	retryWindow  = time.Hour
	runIdle      = 24 * time.Hour
)

// naive is a second model of Remit's decisions, written from the manual. It keeps every call for ever, with its real
// arguments, and works each answer out from that list. It has no counters, digests, timers or events.
//
// This file decides a call. naive_rules_test.go has the rules, and naive_approval_test.go and naive_standing_test.go
// what approvers do.
type naive struct {
	now   time.Time
	rules *naivePolicy
	// asked holds every call, and allowed those that have been allowed, in that order.
	asked, allowed []*naiveCall
	standings      []*naiveStanding
	// namedApproval is the approval in Remit's latest answer. It only chooses between standing approvals that all cover a call.
	namedApproval string
	// runsClosedAt is the last time at which every run had been idle for long enough to close.
	runsClosedAt time.Time
}

type naiveKey struct {
	id, tenant, user string
	tools            []string
	mayDelegate      bool
	revoked          bool

	// These are set only for a sub-agent's key. Its cap may be nil.
	parent    *naiveKey
	run       string
	cap       *api.USD
	expiresAt time.Time
}

// chain returns the key and its ancestors. The last is the key that an operator created.
func (k *naiveKey) chain() (keys []*naiveKey) {
	for ; k != nil; k = k.parent {
		keys = append(keys, k)
	}
	return keys
}

func (k *naiveKey) top() *naiveKey { return k.chain()[len(k.chain())-1] }

func (k *naiveKey) isActive(now time.Time) bool {
	return !slices.ContainsFunc(k.chain(), func(k *naiveKey) bool { return k.revoked || (k.parent != nil && !now.Before(k.expiresAt)) })
}

func (k *naiveKey) mayCall(tool string) bool {
	return !slices.ContainsFunc(k.chain(), func(k *naiveKey) bool { return !slices.Contains(k.tools, tool) })
}

type naiveCall struct {
	id, run, tool string
	key           *naiveKey
	// sent are the agent's arguments, and arguments those that would run, which an approver may have edited.
	sent, arguments naiveArguments
	edited          bool

	// answer is the latest answer, which was given under the policy rules at the time judgedAt.
	answer   naiveAnswer
	rules    *naivePolicy
	judgedAt time.Time
	approval *naiveApproval

	// These are set once an allowed call is completed.
	report      *api.Completion
	completedAt time.Time
}

// naiveAnswer is what the model expects of a decision. Rules are named as the simulation counts them.
type naiveAnswer struct {
	decision api.Verdict
	// stoppedBy has every rule that gives this denial or wait. The manual does not say which of them is reported.
	stoppedBy []naiveStop
	// would has what an allowed call would have met if nothing were observed.
	would []naiveStop
	// passed names the rules that applied to an allowed call, and did not stop it.
	passed []string
	// left is what each limit has left after an allowed call.
	left map[string]api.Remaining
	// standing is the standing approval that covers an allowed call, or nil.
	standing *naiveStanding
}

// naiveStop is one rule's reason to deny or hold a call.
type naiveStop struct {
	rule   string
	reason api.Reason
	limit  string
}

func (c *naiveCall) entry() *naiveTool { return c.rules.tool(c.tool) }

// cost returns what an allowed call counts for now: its fixed price, its reported cost, or its hold.
func (c *naiveCall) cost() api.USD {
	switch tool := c.entry(); {
	case tool.Price != nil:
		return api.USD(*tool.Price) * api.Dollar
	case c.report != nil && c.report.CostUSD != nil:
		return *c.report.CostUSD
	case c.report != nil && c.report.Outcome == api.OutcomeNotRun:
		return 0
	default:
		return api.USD(*tool.MaxPrice) * api.Dollar
	}
}

// inRunOf reports whether an earlier call is in the run that a call is in now.
func (n *naive) inRunOf(c, earlier *naiveCall) bool {
	return earlier.key.tenant == c.key.tenant && earlier.run == c.run && !earlier.judgedAt.Before(n.runsClosedAt)
}

// wait moves the clock. The simulation's short waits never add up to runIdle.
func (n *naive) wait(d time.Duration) {
	n.now = n.now.Add(d)
	if d > runIdle {
		n.runsClosedAt = n.now
	}
}

// ask answers a call, or a retry of one.
func (n *naive) ask(c *naiveCall) naiveAnswer {
	switch {
	case c.rules == nil:
		n.asked = append(n.asked, c)
		n.judge(c)
	case c.answer.decision != api.Pending:
	case c.approval.failure(n.now) != "":
		c.answer = naiveAnswer{decision: api.Deny, stoppedBy: []naiveStop{{rule: "approval", reason: c.approval.failure(n.now)}}}
	case c.approval.isGranted() || c.approval.released || c.rules != n.rules:
		n.judge(c)
	}
	return c.answer
}

// judge decides a call in full, by the policy in force and by all that has been allowed so far.
func (n *naive) judge(c *naiveCall) {
	c.rules, c.judgedAt = n.rules, n.now
	tool := c.entry()
	observed := n.rules.Observe != nil && c.key.tenant == "acme" && tool.RiskTier != "financial" && !c.edited

	found := findings{left: map[string]api.Remaining{}}
	if !c.key.mayCall(c.tool) {
		found.denials = append(found.denials, naiveStop{rule: "delegated scope", reason: api.ReasonMissingScope})
	}
	n.checkPrerequisites(c, &found)
	n.checkFlows(c, &found)
	n.checkLimits(c, &found)
	n.checkCaps(c, &found)
	waits, standing := n.checkApproval(c, &found)

	answer := naiveAnswer{decision: api.Allow, passed: found.passed, left: found.left, would: found.tried, standing: standing}
	switch {
	case observed && len(found.refusals) == 0:
		answer.would = slices.Concat(found.tried, found.denials, waits)
	case observed:
		answer = naiveAnswer{decision: api.Deny, stoppedBy: found.refusals}
	case len(found.refusals)+len(found.denials) > 0:
		answer = naiveAnswer{decision: api.Deny, stoppedBy: slices.Concat(found.refusals, found.denials)}
	case len(waits) > 0:
		answer = naiveAnswer{decision: api.Pending, stoppedBy: waits}
		n.askApprovers(c, &found)
	}
	c.answer = answer
	if answer.decision == api.Allow {
		n.allowed = append(n.allowed, c)
	}
}

// findings collects what the rules say about one call.
type findings struct {
	// refusals deny any call, and denials one that is not observed. tried are those of the limits with observe: true.
	refusals, denials, tried []naiveStop
	// holding are the flows that ask for approval, and labels are the labels that they come after. Earlier calls
	// have given those in taken, and the call itself gives the rest.
	holding, labels, taken []string
	passed                 []string
	left                   map[string]api.Remaining
}

// complete takes the first report of an allowed call.
func (n *naive) complete(c *naiveCall, report api.Completion) {
	if c.report == nil {
		c.report, c.completedAt = &report, n.now
	}
}

// delegate returns a sub-agent's key, or nil if the parent may not have it.
func (n *naive) delegate(parent *naiveKey, wanted naiveKey, ttl time.Duration) *naiveKey {
	const maxLevels = 5
	asksForMore := slices.ContainsFunc(wanted.tools, func(tool string) bool { return !parent.mayCall(tool) })
	if !parent.isActive(n.now) || !parent.mayDelegate || len(parent.chain()) == maxLevels || asksForMore {
		return nil
	}
	child := wanted
	child.parent, child.tenant, child.user, child.expiresAt = parent, parent.tenant, parent.user, n.now.Add(ttl)
	for _, ancestor := range parent.chain() {
		if child.cap != nil && ancestor.cap != nil {
			child.cap = new(min(*child.cap, *ancestor.cap))
		}
	}
	return &child
}

// naiveArguments maps the name of each argument to its JSON text.
type naiveArguments map[string]string

func (a naiveArguments) json() []byte {
	text := "{"
	for i, name := range slices.Sorted(maps.Keys(a)) {
		if i > 0 {
			text += ","
		}
		text += `"` + name + `":` + a[name]
	}
	return []byte(text + "}")
}

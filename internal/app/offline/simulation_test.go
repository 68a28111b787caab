package offline

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/registry"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many simulations to run")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first simulation")
)

const stepsPerSeed = 800

// rulesToReach must each have both stopped a call and let one pass, or the simulation proves nothing about them.
var rulesToReach = []string{
	"refund after lookup", "refund after fetch", "payout after lookup", "send after lookup",
	"limit run-cost", "limit key-cost", "limit user-sum", "limit run-sum", "limit order-sum", "limit order-calls",
	"limit run-order-calls", "limit stuck", "a value that a limit needs",
	"flow leak", "flow key-payout", "flow user-deploy",
	"a key's own cap", "an ancestor's cap", "delegation", "the last level", "approval", "standing approval",
}

// TestTheServicesAgreeWithANaiveModel plays agents, approvers and operators at random against the rules of the registry,
// authorization, the ledger and the approval service together, and compares every answer with that of the naive model.
func TestTheServicesAgreeWithANaiveModel(t *testing.T) {
	stopped, passed := map[string]int{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed) // ids break some ties
			s := newSimulation(t, seed)
			s.stopped, s.passed = stopped, passed
			for range stepsPerSeed {
				s.step()
			}
			if seed == *firstSeed {
				s.real.checkTheLedgersFold()
			}
		})
	}
	for _, rule := range rulesToReach {
		t.Logf("%s: stopped %d, passed %d", rule, stopped[rule], passed[rule])
		if !t.Failed() && (stopped[rule] == 0 || passed[rule] == 0) {
			t.Errorf("the simulation does not reach both outcomes of this rule: %s", rule)
		}
	}
}

// simulation takes each step in the real services and in the model.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	real   *restartable
	model  *naive

	keys      []*naiveKey
	approvers map[string]string
	// firstRun is the lowest number of the runs that calls now name.
	firstRun int

	// followed is the number of commits that followReleases has read.
	followed int

	// story has a line for each step, to be shown if the two disagree.
	story           []string
	stopped, passed map[string]int
}

var allTools = []string{"lookup", "fetch", "refund", "payout", "deploy", "send"}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), approvers: map[string]string{}}
	now := time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	s.model = &naive{now: now, rules: randomPolicy(s.random, now)}
	s.real = startRestartable(t, s.model.rules, now)
	for _, user := range []string{"ann", "bob"} {
		s.approvers[user] = testbed.Must(s.real.CreateKey(api.Grant{User: user, Scopes: []string{"approval:decide"}}))
	}
	for _, owner := range [][2]string{{"acme", "ursula"}, {"acme", "ursula"}, {"acme", "victor"}, {"globex", "ursula"}} {
		s.createKey(owner[0], owner[1])
	}
	return s
}

func (s *simulation) step() {
	steps := []struct {
		weight int
		take   func()
	}{
		{400, s.askNew}, {130, s.retry}, {260, s.complete}, {100, s.vote}, {45, s.delegate}, {4, s.revoke}, {4, s.withdraw},
		{90, s.wait}, {12, s.startRun}, {10, s.changePolicy}, {12, s.restart},
	}
	total := 0
	for _, step := range steps {
		total += step.weight
	}
	roll := s.random.IntN(total)
	for _, step := range steps {
		roll -= step.weight
		if roll < 0 {
			step.take()
			break
		}
	}
	s.followReleases()
}

func (s *simulation) tell(format string, values ...any) {
	s.story = append(s.story, s.model.now.Format("02 15:04:05 ")+fmt.Sprintf(format, values...))
}

func (s *simulation) fail(format string, values ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nunder the policy %s\nafter these steps:\n%s",
		fmt.Sprintf(format, values...), testbed.Must(json.Marshal(s.model.rules)), strings.Join(s.story, "\n"))
}

func (s *simulation) check(err error) {
	s.t.Helper()
	if err != nil {
		s.fail("%v", err)
	}
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *simulation, from ...T) T { return from[s.random.IntN(len(from))] }

// pickRecent returns one of the last few items that suit, or nil if none does.
func pickRecent[T any](s *simulation, all []*T, few int, suits func(*T) bool) *T {
	var recent []*T
	for _, item := range slices.Backward(all) {
		if len(recent) < few && suits(item) {
			recent = append(recent, item)
		}
	}
	if recent == nil {
		return nil
	}
	return pick(s, recent...)
}

// pickKey returns a key that an operator created or a recent sub-agent's, and now and then one that may have ended.
func (s *simulation) pickKey() *naiveKey {
	if s.oneIn(40) {
		return pick(s, s.keys...)
	}
	isTop := s.oneIn(2)
	return pickRecent(s, s.keys, 4, func(key *naiveKey) bool { return key.isActive(s.model.now) && (key.parent == nil || !isTop) })
}

func (s *simulation) pickRun(key *naiveKey) string {
	if key.run != "" {
		return key.run
	}
	return fmt.Sprint("run", s.firstRun+s.random.IntN(2))
}

// pickOrder returns an order's id, in spellings that some rules take to be the same and others do not.
func (s *simulation) pickOrder() string {
	if s.oneIn(4) {
		return pick(s, `"a-1"`, `" A-1"`, `"17"`, `17.0`, `"017"`, `"B-2"`, `null`)
	}
	return pick(s, `"A-1"`, `17`)
}

func (s *simulation) pickAmount() string {
	if s.oneIn(12) {
		return pick(s, `-5`, `"12"`, `0.0000001`, `null`, `0`, `2.5e1`)
	}
	return pick(s, `10`, `19.99`, `25`, `40`)
}

func (s *simulation) askNew() {
	c := &naiveCall{id: fmt.Sprint("i", len(s.model.asked)), key: s.pickKey(), sent: naiveArguments{"shop": pick(s, `1`, `1`, `2`)}}
	c.run = s.pickRun(c.key)
	c.tool = pick(s, "lookup", "lookup", "lookup", "fetch", "refund", "refund", "refund", "payout", "payout", "deploy", "send", "send")
	if c.tool == "lookup" || c.tool == "fetch" {
		c.sent["id"] = s.pickOrder()
	} else {
		c.sent["order"], c.sent["amount"] = s.pickOrder(), s.pickAmount()
	}
	if s.oneIn(30) {
		delete(c.sent, pick(s, "id", "order", "amount"))
	}
	s.relate(c)
	c.arguments = c.sent
	s.ask(c)
}

// relate sometimes ties a new call to an earlier one, as chance alone seldom would. The call then repeats the last one,
// acts on an order that has been looked up, or resembles a call that has a standing approval.
func (s *simulation) relate(c *naiveCall) {
	switch s.random.IntN(6) {
	case 0:
		if last := pickRecent(s, s.model.asked, 1, func(*naiveCall) bool { return true }); last != nil {
			c.key, c.run, c.tool, c.sent = last.key, last.run, last.tool, last.sent
		}
	case 1, 2:
		lookup := pickRecent(s, s.model.allowed, 5, func(c *naiveCall) bool { return c.tool == "lookup" && c.sent["id"] != "" })
		if lookup != nil && c.sent["order"] != "" && lookup.sent["shop"] != "" {
			c.key, c.run, c.sent["order"], c.sent["shop"] = lookup.key, lookup.run, lookup.sent["id"], lookup.sent["shop"]
		}
	case 3:
		isRecent := func(standing *naiveStanding) bool { return s.model.now.Sub(standing.call.judgedAt) < 2*maxStandingFor }
		if standing := pickRecent(s, s.model.standings, 1, isRecent); standing != nil {
			c.key, c.run, c.tool = standing.call.key, standing.call.run, standing.call.tool
			c.sent = naiveArguments{"order": s.pickOrder(), "amount": s.pickAmount()}
			if other := s.pickKey(); s.oneIn(3) && (other.run == "" || other.run == c.run) {
				c.key = other
			}
		}
	}
}

// retry asks again for a call whose id Remit must still remember, and mostly for one that waits.
func (s *simulation) retry() {
	anyCall := s.oneIn(5)
	c := pickRecent(s, s.model.asked, 4, func(c *naiveCall) bool {
		return s.model.now.Sub(c.judgedAt) < retryWindow && (anyCall || c.answer.decision == api.Pending)
	})
	if c != nil {
		s.ask(c)
	}
}

func (s *simulation) ask(c *naiveCall) {
	got, err := s.real.Decide(c.key.id, api.Intent{IntentID: c.id, RunID: c.run, Tool: c.tool, Arguments: c.sent.json()})
	s.tell("%s asks for %s in %s: %s %s: %s %s %s", c.key.id, c.id, c.run, c.tool, c.sent.json(), got.Decision, got.Reason, got.Limit)
	if !c.key.isActive(s.model.now) {
		if err == nil {
			s.fail("a key that has ended got an answer")
		}
		return
	}
	s.check(err)
	wasDecided := c.rules != nil && c.answer.decision != api.Pending
	s.model.namedApproval = got.ApprovalID
	want := s.model.ask(c)
	if difference := differenceOf(&got, &want); difference != "" {
		s.fail("%s\nRemit answers %s\nThe model expects %+v", difference, testbed.Must(json.Marshal(got)), want)
	}
	if want.decision == api.Pending {
		if c.approval.id != "" && c.approval.id != got.ApprovalID {
			s.fail("approvers are asked again")
		}
		c.approval.id = got.ApprovalID
	}
	if wasDecided {
		return
	}
	if len(want.stoppedBy) == 1 {
		s.stopped[want.stoppedBy[0].rule]++
	}
	for _, rule := range want.passed {
		s.passed[rule]++
	}
}

// differenceOf says how a decision differs from the model's answer, or returns "".
func differenceOf(got *api.Decision, want *naiveAnswer) string {
	has := func(stops []naiveStop, reason api.Reason, limit string) bool {
		return slices.ContainsFunc(stops, func(stop naiveStop) bool { return stop.reason == reason && stop.limit == limit })
	}
	left := map[string]api.Remaining{}
	for _, limit := range got.Limits {
		left[limit.Name] = limit
	}
	switch {
	case got.Decision != want.decision:
		return "the decisions differ"
	case got.Decision != api.Allow && !has(want.stoppedBy, got.Reason, got.Limit):
		return "the reasons differ"
	case (got.Would == nil) != (len(want.would) == 0), got.Would != nil && !has(want.would, got.Would.Reason, got.Would.Limit):
		return "what the policy would have said differs"
	case want.standing != nil && got.ApprovalID != want.standing.approval.id:
		return "the standing approvals differ"
	}
	for _, name := range slices.Sorted(maps.Keys(want.left)) {
		if !reflect.DeepEqual(left[name], want.left[name]) {
			return fmt.Sprintf("the model has %s left", testbed.Must(json.Marshal(want.left[name])))
		}
	}
	return ""
}

// complete reports a call, in any order and perhaps after its hold has expired, or repeats its report.
func (s *simulation) complete() {
	again := s.oneIn(10)
	c := pickRecent(s, s.model.allowed, 4, func(c *naiveCall) bool {
		return s.model.now.Sub(c.judgedAt) < retryWindow && c.key.isActive(s.model.now) && (c.report != nil) == again
	})
	if c == nil {
		return
	}
	report := api.Completion{IntentID: c.id, Outcome: api.OutcomeSuccess}
	if s.oneIn(4) {
		report.Outcome = pick(s, api.OutcomeError, api.OutcomeTimeout, api.OutcomeNotRun)
	}
	if !s.oneIn(3) {
		report.CostUSD = new(api.USD(s.random.IntN(8)) * api.Dollar)
	}
	s.model.complete(c, report)
	s.tell("%s is completed: %s for %v", c.id, c.report.Outcome, c.cost())
	s.check(s.real.Complete(c.key.id, *c.report))
}

func (s *simulation) vote() {
	c := pickRecent(s, s.model.asked, 3, func(c *naiveCall) bool {
		return c.answer.decision == api.Pending && c.approval.isOpen(s.model.now) && c.key.isActive(s.model.now)
	})
	if c == nil {
		return
	}
	user := pick(s, "ann", "bob")
	if _, hasVoted := c.approval.votes[user]; hasVoted {
		return
	}
	switch {
	case s.oneIn(10):
		s.tell("%s denies %s", user, c.id)
		c.approval.denied = true
		s.check(s.real.Vote(s.approvers[user], c.approval.id, api.VoteDeny, nil))
	case s.oneIn(4) && !isMissing(c.arguments["order"]) && !isMissing(c.arguments["amount"]):
		edit := naiveArguments{"order": s.pickOrder()}
		if c.tool != "send" && !s.oneIn(3) {
			edit = naiveArguments{"amount": s.pickAmount()}
		}
		s.tell("%s edits %s: %s", user, c.id, edit.json())
		s.model.approve(c, user, edit, nil)
		s.check(s.real.Vote(s.approvers[user], c.approval.id, api.VoteApprove, edit.json()))
	case !s.oneIn(4) && c.approval.mayStand && !c.edited && c.rules == s.model.rules:
		terms := &naiveTerms{maxCalls: 1 + s.random.Int64N(maxStandingCalls), maxFor: pick(s, time.Minute, maxStandingFor)}
		if s.oneIn(3) && !isMissing(c.arguments["order"]) {
			terms.fixed = []string{"order"}
		}
		s.tell("%s approves %s and more: %+v", user, c.id, *terms)
		s.model.approve(c, user, nil, terms)
		s.check(s.real.VoteStanding(s.approvers[user], c.approval.id,
			api.StandingTerms{MaxCalls: &terms.maxCalls, MaxFor: terms.maxFor.String(), FixedArguments: terms.fixed}))
	default:
		s.tell("%s approves %s", user, c.id)
		s.model.approve(c, user, nil, nil)
		s.check(s.real.Vote(s.approvers[user], c.approval.id, api.VoteApprove, nil))
	}
}

// followReleases checks the waiting calls that standing approvals have let go ahead in the last step. If one covers more
// of them than it has room for, the manual does not say which go, so the model follows Remit's choice.
func (s *simulation) followReleases() {
	var released []*naiveApproval
	for _, commit := range s.real.tape.commits[s.followed:] {
		s.check(commit.Each(func(event events.Event) error {
			if opened, ok := event.Data.(*events.StandingOpened); ok {
				approvals, err := s.model.checkRelease(opened.ApprovalID, opened.Releases)
				released = append(released, approvals...)
				return err
			}
			return nil
		}))
	}
	for _, approval := range released {
		approval.released = true
	}
	s.followed = len(s.real.tape.commits)
}

func (s *simulation) withdraw() {
	standing := pickRecent(s, s.model.standings, 2, func(standing *naiveStanding) bool {
		return s.model.isActive(standing) && standing.call.key.isActive(s.model.now)
	})
	if standing == nil {
		return
	}
	s.tell("the standing approval of %s is withdrawn", standing.call.id)
	standing.ended = true
	s.check(s.real.approval.WithdrawStanding(registry.OfflineRootKey, standing.approval.id))
}

func (s *simulation) createKey(tenant, user string) {
	id := testbed.Must(s.real.CreateKey(api.Grant{Tenant: tenant, User: user, Role: "bot"}))
	s.keys = append(s.keys, &naiveKey{id: id, tenant: tenant, user: user, tools: allTools, mayDelegate: true})
	s.tell("%s is created for %s in %s", id, user, tenant)
}

// delegate asks for a sub-agent's key. It prefers the newest key as the parent, so that chains grow long.
func (s *simulation) delegate() {
	parent := s.keys[len(s.keys)-1]
	if !parent.isActive(s.model.now) || s.oneIn(3) {
		parent = s.pickKey()
	}
	wanted := naiveKey{run: s.pickRun(parent), tools: parent.tools, mayDelegate: !s.oneIn(10)}
	if s.oneIn(8) {
		without := pick(s, allTools...)
		wanted.tools = slices.DeleteFunc(slices.Clone(allTools), func(tool string) bool { return tool == without })
	}
	if !s.oneIn(4) {
		wanted.cap = new(api.USD(3+s.random.IntN(20)) * api.Dollar)
	}
	ttl := pick(s, 4*time.Minute, 30*time.Minute, 2*time.Hour)
	request := api.DelegationRequest{Agent: "helper", MaxCostUSD: wanted.cap, TTL: ttl.String(), RunID: wanted.run}
	for _, tool := range wanted.tools {
		request.Scopes = append(request.Scopes, "tool:"+tool)
	}
	if wanted.mayDelegate {
		request.Scopes = append(request.Scopes, "delegate")
	}

	id, err := s.real.registry.Delegate(parent.id, request)
	s.tell("%s delegates to %s: %s", parent.id, id, testbed.Must(json.Marshal(request)))
	child := s.model.delegate(parent, wanted, ttl)
	switch {
	case child == nil && err == nil:
		s.fail("the model refuses this delegation")
	case child == nil && len(parent.chain()) == api.MaxDelegationLevels:
		s.stopped["the last level"]++
	case child == nil:
		s.stopped["delegation"]++
	default:
		s.check(err)
		child.id = id
		s.keys = append(s.keys, child)
		s.passed["delegation"]++
		if len(child.chain()) == api.MaxDelegationLevels {
			s.passed["the last level"]++
		}
	}
}

// revoke ends a key, and with it its descendants. A key that an operator created is replaced.
func (s *simulation) revoke() {
	key := s.pickKey()
	if !key.isActive(s.model.now) {
		return
	}
	s.tell("%s is revoked", key.id)
	key.revoked = true
	s.check(s.real.registry.RevokeKey(key.id))
	if key.parent == nil {
		s.createKey(key.tenant, key.user)
	}
}

func (s *simulation) wait() {
	d := pick(s, time.Second, time.Second, 7*time.Second, 19*time.Second, 20*time.Second, time.Minute, 2*time.Minute)
	switch {
	case s.oneIn(100):
		d = runIdle + time.Hour
	case s.oneIn(12):
		d = pick(s, 4*time.Minute, holdLifetime, 8*time.Minute, approvalLifetime)
	}
	s.model.wait(d)
	s.check(s.real.Wait(d))
}

func (s *simulation) startRun() { s.firstRun++ }

func (s *simulation) changePolicy() {
	s.model.applyPolicy(randomPolicy(s.random, s.model.now))
	s.tell("the policy becomes %s", testbed.Must(json.Marshal(s.model.rules)))
	s.check(s.real.registry.ApplyPolicy(readPolicy(s.t, s.model.rules)))
}

// restart does nothing in the model, because it must change no answer.
func (s *simulation) restart() {
	if s.oneIn(4) {
		s.tell("the services restart from the log")
		s.real.restartFromLog()
		return
	}
	if s.oneIn(2) {
		s.real.takeSnapshots()
	}
	s.tell("the services restart from their snapshots")
	s.real.restartFromSnapshots()
}

package judge

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Open marks the names of a caller that could be anything, because the key does not exist yet.
type Open struct{ User, Agent, Team bool }

// Prospect is someone who might make a call.
type Prospect struct {
	Key  *catalog.Key
	Open Open
	// User, if set, is the user whom the call must name. Otherwise the call names whoever suits it best.
	User string
}

// maxNamesTried limits the combinations of allowed names that are tried against the freezes.
const maxNamesTried = 256

// ReachTool says on which terms a prospect could call a listed tool, and reports whether it could at all. It makes the
// checks of a live call. Whatever a caller can choose is taken to suit the call: its arguments, its model, and the
// names that its key leaves open. A condition that reads any of those is reported, and assumed to hold.
func ReachTool(registry catalog.Snapshot, prospect Prospect, tool *policy.ToolRules, now time.Time) (api.Reach, bool) {
	return reach(registry, prospect, &api.Intent{Tool: tool.ToolID}, now)
}

// ReachModel is ReachTool for a listed model, with whichever operation the prospect can use.
func ReachModel(registry catalog.Snapshot, prospect Prospect, model *policy.Model, now time.Time) (best api.Reach, found bool) {
	for _, operation := range []api.Operation{api.OperationChat, api.OperationEmbeddings} {
		reached, ok := reach(registry, prospect, &api.Intent{Model: model.ModelID, Operation: operation}, now)
		if ok && (!found || IsWider(reached, best)) {
			best, found = reached, true
		}
	}
	return best, found
}

// reachOrder lists the results from the widest access to the narrowest.
var reachOrder = []api.ReachResult{api.ReachAllowed, api.ReachObserved, api.ReachNeedsApproval, api.ReachFrozen}

// IsWider reports whether a has a result that gives more access than b's.
func IsWider(a, b api.Reach) bool {
	return slices.Index(reachOrder, a.Result) < slices.Index(reachOrder, b.Result)
}

func reach(registry catalog.Snapshot, prospect Prospect, intent *api.Intent, now time.Time) (api.Reach, bool) {
	intent.User = prospect.User
	call := registry.Call(prospect.Key, intent, events.Metering{})
	unfrozen := registry
	unfrozen.Freezes = nil
	e := newEvaluation(unfrozen, prospect.Key, call, nil)
	e.argumentsUnknown = true
	e.open = e.openNames(prospect)

	choices := e.choices()
	var freeze *catalog.Freeze
	e.call, freeze = firstUnfrozen(registry, choices.calls(call))
	if freeze != nil && e.isObserved(now) && registry.FreezeFor(call) == nil {
		e.call, freeze = call, nil // an observed call passes without any of the listed names
	}
	result := e.enforceOrObserve(nil, now)
	if result.Denial != nil {
		return api.Reach{}, false
	}
	reached := e.describeReach(result, choices)
	if freeze != nil {
		reached.Result, reached.FreezeID = api.ReachFrozen, freeze.FreezeID
	}
	return reached, true
}

// openNames is what a caller is free to choose, besides its arguments.
type openNames struct {
	Open
	version, model bool
}

func (e *evaluation) openNames(prospect Prospect) openNames {
	open := openNames{Open: prospect.Open, version: e.call.AgentVersion == "", model: true}
	if e.scopes.Has(scope.AssertUser) {
		open.User = open.User || e.call.User == ""
		open.Agent = open.Agent || e.call.Agent == ""
	}
	return open
}

// readsOpenName reports whether a condition depends on a name that the caller could choose. In doubt it says yes.
func (e *evaluation) readsOpenName(source string) bool {
	if e.open == (openNames{}) {
		return false
	}
	expression, err := e.Policy.Expression(source)
	if err != nil {
		return false
	}
	readsVersion := expression.ReadsAgent && strings.Contains(source, "version")
	return (e.open.User && expression.ReadsUser) || (e.open.Agent && expression.ReadsAgent) ||
		(e.open.version && readsVersion) || (e.open.model && strings.Contains(source, "model"))
}

// choices has, for each of a tool's lists, the entries that the caller could choose. A list is empty if the tool has none,
// or if the caller has no choice.
type choices struct{ teams, users, agents, models []string }

func (e *evaluation) choices() (c choices) {
	tool := e.tool
	if tool == nil {
		return c
	}
	c.models = tool.AllowedModels
	if e.open.Team {
		c.teams = tool.AllowedTeams
	}
	if e.open.User {
		c.users = tool.AllowedUsers
	}
	for _, pattern := range tool.AllowedAgents {
		id, _, versioned := strings.Cut(pattern, "@")
		if e.open.Agent || (e.open.version && versioned && id == e.call.Agent) {
			c.agents = append(c.agents, pattern)
		}
	}
	if !e.open.Agent && slices.Contains(tool.AllowedAgents, e.call.Agent) {
		c.agents = nil // any version will do
	}
	return c
}

// calls yields the call with each combination of the choices. Without any, it yields the call as it is.
func (c choices) calls(base *events.Call) iter.Seq[*events.Call] {
	return func(yield func(*events.Call) bool) {
		for n := range maxNamesTried {
			call, rest := *base, n
			pick := func(entries []string, fixed string) string {
				if len(entries) == 0 {
					return fixed
				}
				entry := entries[rest%len(entries)]
				rest /= len(entries)
				return entry
			}
			call.User = pick(c.users, call.User)
			call.Model = pick(c.models, call.Model)
			call.Team = pick(c.teams, call.Team)
			if pattern := pick(c.agents, ""); pattern != "" {
				id, versions, _ := strings.Cut(pattern, "@")
				call.Agent, call.AgentVersion = id, strings.Replace(versions, "*", "0", 1)
			}
			if rest > 0 || !yield(&call) {
				return
			}
		}
	}
}

// firstUnfrozen returns the first of the calls that no freeze stops. If all are stopped, it returns the last, with its freeze.
func firstUnfrozen(registry catalog.Snapshot, calls iter.Seq[*events.Call]) (call *events.Call, freeze *catalog.Freeze) {
	for call = range calls {
		freeze = registry.FreezeFor(call)
		if freeze == nil {
			break
		}
	}
	return call, freeze
}

// describeReach describes a judgement that does not deny the call.
func (e *evaluation) describeReach(result Result, c choices) api.Reach {
	reached := api.Reach{ID: e.call.Model, Result: api.ReachAllowed, Observing: result.Observation != nil}
	cause := result.Cause
	switch observation := result.Observation; {
	case observation != nil && len(observation.Denials) > 0:
		reached.Result, reached.Reason = api.ReachObserved, observation.Denials[0].Reason
	case observation != nil && observation.Cause != "":
		reached.Result, reached.Reason = api.ReachObserved, api.ReasonApprovalRequired
		cause = observation.Cause
	case cause != "":
		reached.Result = api.ReachNeedsApproval
	}
	if e.tool == nil {
		return reached
	}
	reached.ID = e.tool.ToolID
	reached.Needs = c.needs()
	for _, condition := range e.placedConditions() {
		if e.cannotEvaluate(condition.Require) {
			reached.Conditions = append(reached.Conditions, condition.Require)
		}
	}
	if cause == "" {
		reached.ApprovalWhen = e.approvalWhen()
	}
	if approval := e.Policy.ApprovalFor(e.tool); approval != nil && (cause != "" || reached.ApprovalWhen != nil) {
		reached.ApprovalPolicy = approval.Name
	}
	return reached
}

// approvalWhen says which calls of the tool would wait for a person, given that not all of them do.
func (e *evaluation) approvalWhen() (when []string) {
	approval := e.tool.Approval
	if approval == nil {
		return nil
	}
	if approval.When != "" && e.cannotEvaluate(approval.When) {
		when = append(when, approval.When)
	}
	if approval.AfterCalls != nil {
		when = append(when, fmt.Sprintf("after_calls has counted %d", approval.AfterCalls.Count))
	}
	return when
}

func (c choices) needs() (needs []string) {
	add := func(entries []string, need string) {
		if len(entries) > 0 {
			needs = append(needs, need)
		}
	}
	add(c.teams, "a team among allowed_teams")
	add(c.users, "a user among allowed_users")
	add(c.agents, "an agent and version among allowed_agents")
	add(c.models, "a model among allowed_models")
	return needs
}

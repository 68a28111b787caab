package scenario

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// action is what a step does. It is the name of the field that says so.
type action string

const (
	callTool  action = "tool"
	callModel action = "model"
	spend     action = "spend"
	delegate  action = "delegate"
	approve   action = "approve"
	deny      action = "deny"
	retry     action = "retry"
	complete  action = "complete"
	wait      action = "wait"
)

// action returns what the step does, or "" if it does not say.
func (s *Step) action() action {
	switch {
	case s.Tool != "":
		return callTool
	case s.Model != "":
		return callModel
	case s.Spend != nil:
		return spend
	case s.Delegate != nil:
		return delegate
	case s.Approve != "":
		return approve
	case s.Deny != "":
		return deny
	case s.Retry != "":
		return retry
	case s.Complete != "":
		return complete
	case s.Wait != 0:
		return wait
	default:
		return ""
	}
}

// asks reports whether such a step gets an answer.
func (a action) asks() bool { return slices.Contains(fieldsOf[a], "expect") }

func (s *Step) repetitions() int64 {
	if s.Repeat == nil {
		return 1
	}
	return *s.Repeat
}

const (
	callFields   = " id key as run user agent customer workspace repeat"
	reportFields = " outcome cost_usd"
	expectFields = " expect reason limit would"
)

// fieldsOf lists the fields that go with each action. Any other field would have no effect, and so is an error.
var fieldsOf = map[action][]string{
	callTool: strings.Fields("tool arguments schema_hash model keep_open runs_with" + callFields + reportFields + expectFields),
	callModel: strings.Fields("model operation input_tokens max_output_tokens with_tools prompt_id output_tokens keep_open" +
		callFields + reportFields + expectFields),
	spend:    strings.Fields("spend" + callFields + expectFields),
	approve:  strings.Fields("approve groups call edit standing refused runs_with" + expectFields),
	deny:     strings.Fields("deny groups call refused" + expectFields),
	delegate: strings.Fields("delegate key as run refused"),
	retry:    strings.Fields("retry runs_with" + expectFields),
	complete: strings.Fields("complete output_tokens" + reportFields),
	wait:     strings.Fields("wait"),
}

var stepFields = policyfile.FieldNames[Step]()

func (c *checker) checkStep(at string, step *Step) {
	does := step.action()
	if does == "" {
		if c.IsWritten(at + ".wait") { // a value that is no duration has its error already
			c.checkNotBlank(at + ".wait")
		} else {
			c.Addf(at, "must have one of tool, model, spend, delegate, approve, deny, retry, complete and wait")
		}
		return
	}
	for _, field := range stepFields {
		if c.IsWritten(at+"."+field) && !slices.Contains(fieldsOf[does], field) {
			c.Addf(at+"."+field, "does not go with %s in one step", does)
		}
	}
	c.checkSize(at, step)
	c.checkObject(at+".arguments", step.Arguments)
	c.checkObject(at+".edit", step.Edit)
	c.checkObject(at+".runs_with", step.RunsWith)
	if does.asks() {
		c.checkExpectation(at, step)
	}
	c.checkAs(at, step)
	switch does {
	case delegate:
		c.checkDelegate(at, step)
	case callTool, callModel, spend:
		c.checkCall(at, step)
	case approve, deny:
		c.findCall(at+".call", step.Call)
		c.checkStanding(at, step)
	case retry:
		c.findCall(at+".retry", step.Retry)
	case complete:
		c.checkComplete(at, step)
	}
}

// checkSize checks a step against the limits on repetitions and waits. Each is reported only at the step that passes it.
func (c *checker) checkSize(at string, step *Step) {
	if step.repetitions() < 1 {
		c.Addf(at+".repeat", "must be 1 or more")
	}
	if c.steps <= MaxSteps {
		c.steps += step.repetitions()
		if c.steps > MaxSteps {
			c.Addf(at, "takes the file past %d steps, with each repetition counted", MaxSteps)
		}
	}
	if c.waited <= MaxWait {
		c.waited += time.Duration(step.Wait)
		if c.waited > MaxWait {
			c.Addf(at+".wait", "takes the test's waits past %d days", MaxWait/(24*time.Hour))
		}
	}
}

func (c *checker) checkObject(at string, object json.RawMessage) {
	if len(object) > maxArgumentBytes {
		c.Addf(at, "is larger than the %d MiB that an agent can send", maxArgumentBytes>>20)
	} else if _, err := arguments.Parse(object); err != nil {
		c.Addf(at, "the arguments %v", err)
	}
}

func (c *checker) checkCall(at string, step *Step) {
	if step.Key != nil {
		c.checkKey(at+".key", step.Key)
	}
	switch {
	case step.action() == callModel && step.InputTokens == nil:
		c.Addf(at+".input_tokens", "is required for a model call")
	case step.action() == spend && c.test.Task == nil:
		c.Addf(at+".spend", "needs a task in the test, such as task: {currency: EUR, budget_minor: 100000}")
	case step.KeepOpen && step.Completion != Completion{}:
		c.Addf(at+".keep_open", "reports nothing; give the outcome and the cost in a later step with complete")
	}
	if step.ID != "" && c.calls[step.ID] != nil {
		c.Addf(at+".id", "is the id of an earlier call in this test")
	}
	c.calls[step.ID] = step
	c.calls[""] = step
	c.checkSpelling(at, step)
}

// checkSpelling refuses a step that would pass only because its tool or model is misspelt, and so is denied as unknown.
func (c *checker) checkSpelling(at string, step *Step) {
	if api.Verdict(step.Expect) != api.Deny || step.Reason != "" {
		return
	}
	var name, meant string
	switch does := step.action(); {
	case does == callTool && c.rules.Tools[step.Tool] == nil:
		name, meant = step.Tool, hint(step.Tool, c.rules.Tools)
	case does == callModel && c.rules.Models[step.Model] == nil:
		name, meant = step.Model, hint(step.Model, c.rules.Models)
	}
	if meant != "" {
		c.Addf(at+"."+string(step.action()), "the policy has no %s %q%s If not, add reason: unknown_%[1]s", step.action(), name, meant)
	}
}

// findCall returns the earlier call with an id, or the latest for "". If there is none, it reports that and returns nil.
func (c *checker) findCall(at, id string) *Step {
	found := c.calls[id]
	switch {
	case found == nil && id == "":
		c.Addf(at, "no call comes before this vote")
	case found == nil:
		c.Addf(at, "no earlier call in this test has id: %s%s", id, hint(id, c.calls))
	}
	return found
}

func (c *checker) checkComplete(at string, step *Step) {
	switch call := c.findCall(at+".complete", step.Complete); {
	case call == nil:
	case !call.KeepOpen:
		c.Addf(at+".complete", "names a call without keep_open: true, which is completed as soon as it is allowed")
	case step.OutputTokens != nil && call.action() != callModel:
		c.Addf(at+".output_tokens", "goes only with a model call")
	}
}

func (c *checker) checkExpectation(at string, step *Step) {
	if step.Expect == "" {
		c.Addf(at+".expect", "is required, or the step would check nothing; write allow, deny or pending")
		return
	}
	c.checkAnswer(at, step.Expect, step.Reason, step.Limit)
	for field, isSet := range map[string]bool{"runs_with": step.RunsWith != nil, "would": step.Would != nil} {
		switch {
		case isSet && api.Verdict(step.Expect) != api.Allow:
			c.Addf(at+"."+field, "goes only with expect: allow")
		case !isSet:
			c.checkNotBlank(at + "." + field)
		}
	}
	switch would := step.Would; {
	case would == nil || would.Decision == "":
	case api.Verdict(would.Decision) == api.Allow:
		c.Addf(at+".would.decision", "must be deny or pending; leave out would for a call that the policy allows")
	default:
		c.checkAnswer(at+".would", would.Decision, would.Reason, would.Limit)
	}
}

// checkAnswer refuses a reason or a limit that no answer with the verdict can have.
func (c *checker) checkAnswer(at string, verdict Verdict, reason Reason, limit string) {
	switch {
	case reason == "":
		c.checkNotBlank(at + ".reason")
	case !slices.Contains(reasons[api.Verdict(verdict)], string(reason)):
		c.Addf(at+".reason", "%s is never the reason of %s", reason, verdict)
	}
	switch {
	case limit == "":
		c.checkNotBlank(at + ".limit")
	case api.Verdict(verdict) == api.Allow:
		c.Addf(at+".limit", "names the limit that stops a call, and so does not go with allow")
	}
}

// checkNotBlank is for a field that has no value, and refuses it if it is written all the same.
func (c *checker) checkNotBlank(at string) {
	if c.IsWritten(at) {
		c.Addf(at, "has no value, and so would have no effect; give it one, or remove it")
	}
}

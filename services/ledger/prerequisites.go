package ledger

import (
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkPrerequisites reports a finding for each entry under the requires of a call's tool. The run may be nil.
func (r *request) checkPrerequisites(current *run, now time.Time, report func(finding)) {
	if r.tool == nil {
		return
	}
	for i := range r.tool.Prerequisites {
		c := prerequisiteCheck{request: r, Prerequisite: &r.tool.Prerequisites[i], now: now}
		if current != nil {
			c.successes = current.successes
		}
		check := api.Check{Name: "requires", Place: c.Place}
		check.Result, check.Message = c.judge()
		if check.Result == api.CheckFailed {
			check.Reason = api.ReasonPrerequisiteMissing
		}
		report(finding{Check: check})
	}
}

// prerequisiteCheck is one call against one of its tool's prerequisites.
type prerequisiteCheck struct {
	*policy.Prerequisite
	request   *request
	successes *successes
	now       time.Time
}

// judge returns the check's result and, if that is a failure, the message for the model.
func (c *prerequisiteCheck) judge() (api.CheckResult, string) {
	anyCall := successKeyOf(c.After, nil)
	digests, faulty := c.request.digestsOf(c.Own)
	switch faulty.Fault {
	case "":
	case events.ValueUnknown:
		if c.isFresh(anyCall) || c.isFresh(successKeyOf(c.After, nil, unknownMark)) {
			return api.CheckUnknown, ""
		}
		return api.CheckFailed, c.advice(anyCall)
	default:
		return api.CheckFailed, fmt.Sprintf("%s This call has no argument %s, spelled exactly so. Give it one.", c.rule(), faulty.Path)
	}

	matching := successKeyOf(c.After, c.Earlier, digests...)
	switch {
	case c.isFresh(matching):
		return api.CheckPassed, ""
	case c.isFresh(successKeyOf(c.After, c.Earlier, unknownMark)),
		c.isFresh(successKeyOf(c.After, c.Earlier, append(digests, unknownMark)...)):
		return api.CheckUnknown, ""
	default:
		return api.CheckFailed, c.advice(matching)
	}
}

// isFresh reports whether the run has a success with this key that is recent enough.
func (c *prerequisiteCheck) isFresh(key successKey) bool {
	at, found := c.successes.latest(key)
	return found && (c.Within == 0 || c.now.UnixMilli()-at.UnixMilli() <= time.Duration(c.Within).Milliseconds())
}

// rule says what the prerequisite asks for. It names arguments, and never has their values.
func (c *prerequisiteCheck) rule() string {
	text := fmt.Sprintf("%s needs a successful call of %s earlier in this run", c.request.Tool, c.After)
	if c.Within != 0 {
		text += ", within the last " + c.Within.InDays()
	}
	pairs := make([]string, len(c.Own))
	for i, own := range c.Own {
		pairs[i] = fmt.Sprintf("whose %s equals this call's %s", c.Earlier[i], own)
	}
	if len(pairs) > 0 {
		text += ", " + strings.Join(pairs, " and ")
	}
	return text + "."
}

// advice tells the model what to do about a success that the run lacks, or that is too old.
func (c *prerequisiteCheck) advice(wanted successKey) string {
	_, isTooOld := c.successes.latest(wanted)
	switch rule, tool := c.rule(), c.earlierName(); {
	case isTooOld && c.request.Approval.Grant != nil:
		return rule + " That call became too old while this one waited for approval. Call " + tool + " again, and then make this call anew."
	case isTooOld:
		return rule + " The last such call is too old. Call " + tool + " again, and then make this call anew."
	default:
		return rule + " Call " + tool + " first, wait for its result, and then make this call anew."
	}
}

// earlierName names the tool that must come first. A model that has it over MCP knows it by another name.
func (c *prerequisiteCheck) earlierName() string {
	earlier := c.request.rules.Tools[c.After]
	if earlier == nil || earlier.Offer() != policy.OffersTool || earlier.ListedName() == c.After {
		return c.After
	}
	return c.After + " (over MCP, " + earlier.ListedName() + ")"
}

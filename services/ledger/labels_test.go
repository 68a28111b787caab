package ledger

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
)

// applyLabels puts testPolicy in force with a tool named page that has these labels, and with these flows. Both are the
// items of a YAML list.
func (f *fixture) applyLabels(labels, flows string) {
	const page = "  - {tool_id: page, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, labels: [%s]}\n"
	known := len(f.Commits)
	f.Log.Apply(testPolicy + fmt.Sprintf(page, labels) + "flows: [" + flows + "]")
	for _, commit := range f.Commits[known:] {
		f.read(commit)
	}
}

func TestAFlowSeesLabelsFromBeforeItAndBeforeARestart(t *testing.T) {
	f := newFixture(t, "")
	f.applyLabels("untrusted", "")
	f.expect(tool("page"), "")
	f.applyLabels("untrusted", "{name: f, after: [untrusted], tools: [write], action: deny}")
	f.restart()
	f.expect(tool("write"), "flow_blocked")
	if message := f.refusal().Message; !strings.Contains(message, "The flow f stops write after untrusted (from page, earlier in this run)") {
		t.Errorf("the model is told %q", message)
	}
}

func TestARunWithTooManyLabelsTakesNoMoreAndForgetsNone(t *testing.T) {
	f := newFixture(t, "")
	for round, refusedBy := range []string{"", "", "undecidable"} {
		labels := make([]string, 100)
		for i := range labels {
			labels[i] = fmt.Sprint("l", round*100+i)
		}
		f.applyLabels(strings.Join(labels, ","), "")
		f.expect(tool("page"), refusedBy)
	}
	f.applyLabels("l0", "{name: f, after: [l0], tools: [write], action: deny}")
	f.expect(tool("page"), "")
	f.expect(tool("write"), "flow_blocked")
}

func TestAKeysLabelsAreDroppedAfterTheirWindow(t *testing.T) {
	f := newFixture(t, "")
	f.applyLabels("untrusted", "{name: f, after: [untrusted], tools: [write], action: deny, per: [key], window: 1h}")
	elsewhere := events.Call{CallRef: events.CallRef{RunID: "elsewhere"}, Tool: "write"}
	for range 3 {
		f.expect(tool("page"), "")
		f.wait(40 * time.Minute)
		f.expect(elsewhere, "flow_blocked")
	}
	f.wait(20 * time.Minute)
	f.expect(elsewhere, "")
	if kept := len(f.wideLabels.byKey) + f.wideLabels.timers.Len() + f.wideLabels.shares.Total(); kept != 0 {
		t.Errorf("%d things are still kept", kept)
	}
}

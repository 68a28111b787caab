package approval

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestACallWithNoOfferOfAStandingApprovalIsNotBlamedOnAChangeOfPolicy(t *testing.T) {
	h := newHarness(t)
	h.Log.Apply(strings.Replace(testPolicy, "quorum: 2", "standing: {max_calls: 5, max_for: 1h}", 1))
	h.open("1")
	h.catchUp()
	asked := h.byID["1"]
	asked.request.Cause = api.CauseTool
	for toolHash, want := range map[string]string{
		h.Policy.Tools["pay"].EntryHash(): "a flow has held it",
		"of an earlier entry":             "The policy has changed",
	} {
		asked.request.ToolHash = toolHash
		if offer, whyNot := h.standingOffer(asked); offer != nil || !strings.Contains(whyNot, want) {
			t.Errorf("got %+v and %q; want no offer, and %q", offer, whyNot, want)
		}
	}
}

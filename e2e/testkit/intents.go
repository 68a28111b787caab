package testkit

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

// Intent returns an intent to call a tool without arguments.
func Intent(id any, run, tool string) api.Intent {
	return api.Intent{IntentID: fmt.Sprint(id), RunID: run, Tool: tool}
}

// Verdict returns a decision's reason, or "allow" if it has none.
func Verdict(decision *api.Decision) string {
	return cmp.Or(string(decision.Reason), string(decision.Decision))
}

// CountPermits makes n requests at once, and returns how many got a permit. Every other one must have been refused by a
// limit.
func CountPermits(t *testing.T, n int, ask func(int) *api.Decision) int {
	var allowed atomic.Int32
	var callers sync.WaitGroup
	begin := make(chan struct{})
	for i := range n {
		callers.Go(func() {
			<-begin
			if decision := ask(i); decision.Permit != "" {
				allowed.Add(1)
			} else if decision.Reason != api.ReasonLimitReached || decision.Limit == "" || decision.Continuation == nil {
				t.Errorf("got %+v", decision)
			}
		})
	}
	close(begin)
	callers.Wait()
	return int(allowed.Load())
}

// IntentJSON returns the JSON of an intent to call the tool search, with extra members.
func IntentJSON(fields string) string {
	return `{"intent_id":"i","run_id":"r","tool":"search",` + fields + `}`
}

// SearchIntent returns an intent to call the tool search with these arguments, in the run "run".
func SearchIntent(id any, arguments string) api.Intent {
	return api.Intent{IntentID: fmt.Sprint(id), RunID: "run", Tool: "search", Arguments: []byte(arguments)}
}

// Replay replays the log under another policy, and returns the counts followed by each change.
func (s *Server) Replay(policy string, span client.Span) string {
	replay := testbed.Must(s.Root().Replay(s.T.Context(), []byte(policy), span, nil))
	text := fmt.Sprintf("%d, %d changed, %d unknown", replay.Decisions, replay.Changed, replay.Unknown)
	for _, c := range replay.Changes {
		text += fmt.Sprintf("; %d %s %s>%s%s from %s", c.Calls, c.Call, c.Was.Decision,
			c.WouldBe.Decision, strings.TrimRight(" "+string(c.WouldBe.Reason), " "), c.Examples[0].IntentID)
	}
	return text
}

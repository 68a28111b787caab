package mcpproxy

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

func TestAtTheLimitTheProcessThatWasUnusedLongestEnds(t *testing.T) {
	keyOf := func(user string) upstreamKey { return upstreamKey{"files", owner{tenant: "acme", user: user}} }
	pool := upstreamPool{open: map[upstreamKey]*upstream{}}
	for user, idle := range map[string]time.Duration{"busy": time.Hour, "oldest": 2 * time.Minute, "recent": time.Minute} {
		pool.open[keyOf(user)] = new(upstream)
		pool.open[keyOf(user)].lastUsed.Store(time.Now().Add(-idle).UnixMilli())
	}
	defer pool.open[keyOf("busy")].acquire()()
	oldest := pool.open[keyOf("oldest")]
	if !pool.makeRoom(keyOf("new"), &mcpclient.Command{MaxProcesses: 3}) || len(pool.open) != 2 || len(pool.retired) != 1 || pool.retired[0] != oldest {
		t.Errorf("%v are open", pool.open)
	}
}

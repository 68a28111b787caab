package testbed

import (
	"context"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// Run starts a runner, and returns once it has read the log. It stops with the test, if not before.
func Run[S runner.State](t *testing.T, r *runner.Runner[S]) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	Eventually(t, "the log is replayed", r.Ready)
	return stop
}

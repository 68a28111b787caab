package modelproxy

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's fake clock.

var testRun = runKey{"acme", "run"}

func newTestQueues() *holdQueues { return &holdQueues{byRun: map[runKey]*holdQueue{}} }

func TestWaitingCallsReachTheHeadInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queues := newTestQueues()
		first := queues.newWaiter(testRun, time.Minute, nil)
		if first.joinIfOthersWait() || !first.await(t.Context()) {
			t.Fatal("the first call must find no queue, and then be at its head")
		}
		if queues.newWaiter(runKey{"other", "run"}, time.Minute, nil).joinIfOthersWait() {
			t.Error("another tenant's call joins the queue")
		}
		var order []int
		for i := range 3 {
			go func() {
				w := queues.newWaiter(testRun, time.Minute, nil)
				defer w.leave()
				if w.joinIfOthersWait() && w.await(t.Context()) {
					order = append(order, i)
				}
			}()
			synctest.Wait()
		}
		if order != nil {
			t.Errorf("%v overtook the head", order)
		}
		first.leave()
		synctest.Wait()
		if !slices.Equal(order, []int{0, 1, 2}) || len(queues.byRun) != 0 {
			t.Errorf("the order is %v, and %d queues are left", order, len(queues.byRun))
		}
	})
}

func TestWhenAWaitingCallGivesUp(t *testing.T) {
	const timeout = 10 * time.Second
	type controls struct{ settle, stop, disconnect func() }
	for name, test := range map[string]struct {
		after4s func(controls)
		want    time.Duration
	}{
		"nothing settles":                   {func(controls) {}, timeout},
		"a settlement restarts the timeout": {func(c controls) { c.settle() }, 4*time.Second + timeout},
		"the gateway stops":                 {func(c controls) { c.stop() }, 4 * time.Second},
		"the caller disconnects":            {func(c controls) { c.disconnect() }, 4 * time.Second},
	} {
		for _, behindAnother := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				queues := newTestQueues()
				if behindAnother {
					queues.newWaiter(testRun, timeout, nil).await(t.Context())
				}
				stopping := make(chan struct{})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(4*time.Second, func() {
					test.after4s(controls{func() { queues.notifySettled(testRun) }, func() { close(stopping) }, cancel})
				})
				start := time.Now()
				attempts := 0
				for w := queues.newWaiter(testRun, timeout, stopping); w.await(ctx); {
					attempts++
				}
				if waited := time.Since(start); waited != test.want || (attempts == 0) != behindAnother {
					t.Errorf("%s, behind another %t: %d attempts in %s; want %s", name, behindAnother, attempts, waited, test.want)
				}
			})
		}
	}
}

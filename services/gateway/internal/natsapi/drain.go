package natsapi

import (
	"sync"
	"time"
)

// drainGroup is a sync.WaitGroup that refuses new work once it is being waited for.
type drainGroup struct {
	mu       sync.RWMutex
	draining bool
	running  sync.WaitGroup
}

// start runs work in a new goroutine. After drain has been called, it does nothing and returns false.
func (g *drainGroup) start(work func()) (started bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.draining {
		return false
	}
	g.running.Go(work)
	return true
}

// drain returns once all work has ended, or after the timeout.
func (g *drainGroup) drain(timeout time.Duration) {
	g.mu.Lock()
	g.draining = true
	g.mu.Unlock()

	idle := make(chan struct{})
	go func() {
		g.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(timeout):
	}
}

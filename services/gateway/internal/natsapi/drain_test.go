package natsapi

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestDrainWaitsForWorkAndRefusesMore(t *testing.T) {
	var group drainGroup
	var finished atomic.Bool
	group.start(func() {
		for group.start(func() {}) { // this goes on until drain has been called
			time.Sleep(time.Millisecond)
		}
		finished.Store(true)
	})
	group.drain(time.Minute)
	if !finished.Load() {
		t.Error("drain has returned while work was running")
	}
}

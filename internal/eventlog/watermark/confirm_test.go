package watermark_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

func TestAReplicatedStreamsLossIsBelievedOnlyOnceAStaleLeaderWouldHaveGone(t *testing.T) {
	for _, test := range []struct {
		replicas int
		lacksFor time.Duration
		lost     bool
	}{{1, time.Second, true}, {3, 20 * time.Second, false}, {3, time.Hour, true}} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := watermark.Confirm[*events.Damage](t.Context(), test.replicas, func() error {
				if time.Since(began) < test.lacksFor {
					return new(events.Damage)
				}
				return nil
			})
			if (err != nil) != test.lost {
				t.Errorf("%+v: got %v", test, err)
			}
		})
	}
}

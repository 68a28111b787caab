package projection

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadersWaitForAnEmbeddedEngineThatIsSlowToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStatus(func() bool { return true })
		s.engineErr = func() error { return nil }
		read := make(chan error)
		go func() { read <- s.Await(t.Context(), 1) }()
		for range 10 {
			s.recordFailure(errors.New("connection refused"))
			time.Sleep(time.Second)
		}
		s.blockReadsUntil(1)
		s.setPosition(1)
		if err := <-read; err != nil {
			t.Error(err)
		}
	})
}

package ttlcache

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatIsOldOrTooMuchIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New[string, int](time.Minute, 10)
		expect := func(want string) {
			t.Helper()
			got := ""
			for _, key := range []string{"a", "b", "c"} {
				if _, kept := m.Get(key); kept {
					got += key
				}
			}
			if got != want {
				t.Errorf("it has %q; want %q", got, want)
			}
		}
		m.Put("a", 1, 5)
		m.Put("b", 1, 5)
		m.Put("a", 2, 5)
		expect("ab")
		time.Sleep(time.Second)
		m.Put("c", 1, 1)
		expect("ac")
		time.Sleep(time.Minute)
		expect("c")
	})
}

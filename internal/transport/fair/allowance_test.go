package fair

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func takeAll(a *Allowance, tenant, keyID string) (taken int) {
	for a.Take(tenant, keyID, 1) {
		taken++
	}
	return taken
}

func TestAnAllowanceRefillsAtItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := NewAllowance(2, 5*time.Second)
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{0, 10}, {0, 0}, {3 * time.Second, 6}, {time.Hour, 10}} {
			time.Sleep(step.after)
			if got := takeAll(a, "acme", "k"); got != step.want {
				t.Errorf("after %v it gave %d, want %d", step.after, got, step.want)
			}
		}
	})
}

func TestMoreKeysGainATenantLittleAndCostOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, taken := NewAllowance(10, time.Second), 0
		for i := range 100 {
			taken += takeAll(a, "acme", fmt.Sprint(i))
		}
		if other := takeAll(a, "globex", "k"); taken != 10*KeysPerTenant || other != 10 {
			t.Errorf("the tenants got %d and %d", taken, other)
		}
	})
}

func TestAnAmountAboveTheBurstIsOwed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := NewAllowance(10, time.Second)
		first := a.Take("acme", "k", 30)
		time.Sleep(2500 * time.Millisecond)
		if left := takeAll(a, "acme", "k"); !first || left != 5 {
			t.Errorf("it was granted: %v; %d were left", first, left)
		}
	})
}

func TestAReservationWaitsForThoseThatMayBeGivenBack(t *testing.T) {
	for _, spent := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			a, began := NewAllowance(1, 100*time.Second), time.Now()
			settle := a.Reserve(t.Context(), "acme", "k", 80)
			time.AfterFunc(time.Second, func() { settle(spent) })
			if refused := a.Reserve(t.Context(), "acme", "k", 80) == nil; refused != spent || time.Since(began) != time.Second {
				t.Errorf("with the first spent: %v, the second was refused: %v, after %v", spent, refused, time.Since(began))
			}
		})
	}
}

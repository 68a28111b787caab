package fair_test

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/internal/transport/fair"
)

func TestOneTenantCanUseTheLimitAndStillLeavesRoomForOthers(t *testing.T) {
	pool := &fair.Pool{Limit: 100}
	greed := func(tenant string) (got int) {
		for pool.Take(tenant, 1) {
			got++
		}
		return got
	}
	if first, second := greed("first"), greed("second"); first != 100 || second != 5 {
		t.Errorf("the first got %d, and the second %d", first, second)
	}
	rest := 0
	for i := range 100 {
		rest += greed(fmt.Sprint(i))
	}
	if rest != 45 {
		t.Errorf("a hundred more got %d together", rest)
	}
	if pool.Release("first", 100); greed("second") != 50 {
		t.Error("what was given back cannot be taken")
	}
}

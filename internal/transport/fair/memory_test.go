package fair

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// fill takes a MiB at a time until the share is refused.
func fill(t *testing.T, m *Memory, share Share, stage Stage) (claims []*Claim) {
	for {
		claim := m.Claim(share)
		if claim.grow(t.Context(), stage, mib, 0) != nil {
			return claims
		}
		claims = append(claims, claim)
	}
}

func TestEachTenantAndStageLeavesMemoryForTheNext(t *testing.T) {
	m := NewMemory(512 * mib)
	for i, step := range []struct {
		share Share
		stage Stage
		want  int
	}{
		{Tenant("acme"), Reading, 96}, {Tenant("acme"), Working, 288}, {Keyless("webhook"), Reading, 1}, {Tenant("globex"), Working, 95}, {Tenant("initech"), Working, 24},
	} {
		if got := len(fill(t, m, step.share, step.stage)); got != step.want {
			t.Errorf("step %d got %d MiB, want %d", i, got, step.want)
		}
	}
}

func TestBodiesThatWaitToBeParsedLeaveRoomToParseThem(t *testing.T) {
	m := NewMemory(512 * mib)
	var bodies []*Claim
	for tenant := range 20 {
		bodies = append(bodies, fill(t, m, Tenant(string(rune('a'+tenant))), Reading)...)
	}
	for _, body := range bodies {
		if err := body.grow(t.Context(), Working, 250*mib, 0); err != nil {
			t.Fatal(err)
		}
		body.Release()
	}
}

func TestATenantsSmallRequestsPassItsLargeOnes(t *testing.T) {
	m := NewMemory(512 * mib)
	fill(t, m, Tenant("acme"), Working)
	if err := m.Claim(Tenant("acme")).Grow(t.Context(), Reading, smallClaim); err != nil {
		t.Error(err)
	}
}

func TestOneTenantsOverdraftKeepsOutNoNewcomer(t *testing.T) {
	m := NewMemory(512 * mib)
	m.Claim(Tenant("acme")).Add(520 * mib)
	if own, other := m.Claim(Tenant("acme")).TryGrow(smallClaim), m.Claim(Tenant("globex")).TryGrow(smallClaim); own == nil || other != nil {
		t.Errorf("the tenant got %v, and the newcomer %v", own, other)
	}
}

func TestCompetingTenantsEndUpWithEqualParts(t *testing.T) {
	m := NewMemory(700 * mib)
	held := map[string][]*Claim{"acme": fill(t, m, Tenant("acme"), Working)}
	for range 1000 {
		for _, name := range []string{"globex", "acme"} {
			held[name] = append(held[name], fill(t, m, Tenant(name), Working)...)
			held[name][0].Release()
			held[name] = held[name][1:]
		}
	}
	if a, b := len(held["acme"]), len(held["globex"]); min(a, b) < 295 {
		t.Errorf("they hold %d and %d MiB, want about 300 each", a, b)
	}
}

func TestAClaimWaitsForMemoryUntilItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(64 * mib)
		held := fill(t, m, Tenant("acme"), Working)
		time.AfterFunc(MaxWait+time.Second, held[0].Release)
		for _, test := range []struct {
			bytes int
			want  error
			after time.Duration
		}{{49 * mib, ErrNeverFits, 0}, {mib, ErrNoMemory, MaxWait}, {mib, nil, time.Second}} {
			began := time.Now()
			err := m.Claim(Tenant("acme")).Grow(t.Context(), Working, test.bytes)
			if !errors.Is(err, test.want) || time.Since(began) != test.after {
				t.Errorf("got %v after %v, want %v after %v", err, time.Since(began), test.want, test.after)
			}
		}
	})
}

func TestMemoryIsNeverOverdrawnAndAllComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(64 * mib)
		var requests sync.WaitGroup
		for seed := range uint64(2000) {
			requests.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				claim := m.Claim(Tenant(string(rune('a' + random.IntN(5)))))
				for _, stage := range []Stage{Reading, Working} {
					time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
					_ = claim.Grow(t.Context(), stage, random.IntN(4*mib))
					if m.Held() > m.Limit() {
						t.Errorf("%d bytes are held", m.Held())
					}
				}
				claim.Retain()
				claim.Release()
				claim.Release()
			})
		}
		requests.Wait()
		if m.Held() != 0 || m.reading.total != 0 || len(m.queues) != 0 {
			t.Errorf("%d bytes and %d queues are left", m.Held(), len(m.queues))
		}
	})
}

func TestARetainedClaimCountsUntilItsLastRelease(t *testing.T) {
	m := NewMemory(mib)
	claim := m.Claim(Tenant("acme"))
	claim.Add(100)
	for i, step := range []struct {
		do   func()
		want int
	}{{claim.Retain, 100}, {claim.Release, 100}, {claim.Release, 0}, {claim.Retain, 100}, {claim.Release, 0}} {
		step.do()
		if m.Held() != step.want {
			t.Errorf("after step %d, %d bytes are held, want %d", i, m.Held(), step.want)
		}
	}
}

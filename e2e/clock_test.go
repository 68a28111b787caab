package e2e

import (
	byteorder "encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

const year = 365 * 24 * time.Hour

// shiftedClock is the wall clock of the processes that are given its environment. The machine's own is never touched.
type shiftedClock struct {
	env  []string
	file *os.File
}

func newShiftedClock(t *testing.T) shiftedClock {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("a process's clock is shifted only on Linux for x86-64")
	}
	dir := t.TempDir()
	library := filepath.Join(dir, "shifted_clock.so")
	// Go takes only a symbol of the kernel's version.
	compile := exec.Command("cc", "-shared", "-fPIC", "-fno-stack-protector", "-Wl,-soname,LINUX_2.6", "-Wl,--default-symver", "-o", library, "testdata/shifted_clock.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	c := shiftedClock{file: must(os.Create(filepath.Join(dir, "shift")))}
	t.Cleanup(func() { _ = c.file.Close() })
	c.env = []string{"LD_PRELOAD=" + library, "CLOCK_SHIFT_FILE=" + c.file.Name()}
	c.set(0)
	return c
}

func (c shiftedClock) set(ahead time.Duration) {
	must(c.file.WriteAt(byteorder.LittleEndian.AppendUint64(nil, uint64(ahead/time.Second)), 0))
}

// awaitCorrections returns once the log has so many, and every service decides again.
func (s *shop) awaitCorrections(total int) {
	s.t.Helper()
	testbed.Eventually(s.t, "the jump is corrected", func() bool {
		status, err := s.root().Status(s.t.Context())
		if err != nil || status.ClockCorrections.Total != total {
			return false
		}
		return total == 0 || !slices.ContainsFunc(status.Instances, func(instance api.Instance) bool {
			return instance.Position < status.ClockCorrections.Latest.Position || instance.Fault != ""
		})
	})
}

func startShopByClock(t *testing.T) (*shop, shiftedClock) {
	clock := newShiftedClock(t)
	s := startShop(t, append(clock.env, noEngine)...)
	s.change("roles:", `tools: [{tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, logging: retained, retention_policy: hour}]
retention_policies: [{name: hour, keep: 1h}]
limits: [{name: once, per: [user], window: 7d, max_calls: 1}]
roles:`)
	return s, clock
}

func (s *shop) searchAs(key *api.NewKey, user string) (*api.Decision, error) {
	asked := intent(s.newID("search"), "run", "search")
	asked.User = user
	return s.as(key).Ask(s.t.Context(), asked)
}

func (s *shop) searcher(ttl string) *api.NewKey {
	return must(s.root().CreateKey(s.t.Context(), api.KeyRequest{Grant: api.Grant{Tenant: "acme", Scopes: []string{"tool:search", "assert:user"}}, TTL: ttl}))
}

func TestThingsExpireOnTimeAfterTheClockWasAYearWrong(t *testing.T) {
	for name, c := range map[string]struct {
		wrong       time.Duration
		stopped     bool
		corrections [2]int
	}{
		"ahead, between starts":  {year, true, [2]int{0, 1}},
		"behind, between starts": {-year, true, [2]int{1, 2}},
		"ahead, while running":   {year, false, [2]int{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			s, clock := startShopByClock(t)
			jump := func(ahead time.Duration, corrections int) {
				if c.stopped {
					testbed.Check(t, s.Stop())
				}
				if clock.set(ahead); c.stopped {
					s.restart()
				}
				s.awaitCorrections(corrections)
			}
			lasts := s.searcher("24h")
			equal(t, "the first call", verdict(must(s.searchAs(lasts, "ann"))), "allow")

			jump(c.wrong, c.corrections[0])
			task, brief := s.open("GBP", 5000), s.searcher("2s")
			token, waiting := task.token("direct", 100, lasting("2s")), must(s.as(s.buyer).RequestToken(t.Context(), task.request("direct", 600)))
			wrongPermit := must(s.searchAs(s.searcher(""), "bob")).Permit

			jump(0, c.corrections[1])
			verifier := client.NewVerifier(s.URL)
			for _, user := range []string{"ann", "bob"} {
				equal(t, user+"'s second call in a week", must(s.searchAs(lasts, user)).Decision, api.Deny)
			}
			must(verifier.Verify(t.Context(), must(s.searchAs(lasts, "cat")).Permit, "search", nil))
			if _, err := verifier.Verify(t.Context(), wrongPermit, "search", nil); !errors.Is(err, client.ErrFromTheFuture) && !errors.Is(err, client.ErrExpired) {
				t.Errorf("a permit of the wrong clock gets %v", err)
			}
			if left := time.Until(must(s.root().Approval(t.Context(), waiting.ApprovalID)).ExpiresAt); left > 25*time.Hour {
				t.Errorf("an approval has %v left", left)
			}
			newKey, newToken := s.searcher("1s"), task.token("direct", 100, lasting("1s"))
			time.Sleep(2 * time.Second)
			for _, key := range []*api.NewKey{brief, newKey} {
				equal(t, "a key that has run out", s.status(key.Secret, "GET /v1/me", ""), 401)
			}
			for _, token := range []*api.Decision{token, newToken} {
				equal(t, "a token that has run out", task.redeem(token, 100, "late").Reason, api.ReasonExpired)
			}
			task.comesTo("open 0 0")
			shown, _, _ := s.try("", "status") // it fails for want of ClickHouse
			contains(t, shown, "Jumps of the clock")
		})
	}
}

func TestARemitThatWasOffForAMonthStartsAsUsual(t *testing.T) {
	s, clock := startShopByClock(t)
	key, brief := s.searcher(""), s.searcher("24h")
	equal(t, "the first call", verdict(must(s.searchAs(key, "ann"))), "allow")
	testbed.Check(t, s.Stop())
	clock.set(30 * 24 * time.Hour)
	s.restart()
	equal(t, "a call in the new week", verdict(must(s.searchAs(key, "ann"))), "allow")
	equal(t, "a key of one day", s.status(brief.Secret, "GET /v1/me", ""), 401)
	equal(t, "corrections", must(s.root().Status(t.Context())).ClockCorrections.Total, 0)
}

func TestASignInEndsWhenTheClockGoesBack(t *testing.T) {
	s, clock := startShopByClock(t)
	setTo := func(ahead time.Duration) {
		testbed.Check(t, s.Stop())
		clock.set(ahead)
		s.restart()
	}
	isSignedIn := func(v visitor) bool {
		v.address = s.URL // a cookie is for any port
		return strings.Contains(v.visit("", nil), `name="token"`)
	}
	early, _ := s.signedIn(s.RootKey)
	setTo(-30 * time.Second) // too little for it to seem from the future
	late, _ := s.signedIn(s.RootKey)
	equal(t, "the sign-in before a correction", isSignedIn(early), false)
	equal(t, "the sign-in after it", isSignedIn(late), true)

	setTo(year)
	ahead, _ := s.signedIn(s.RootKey)
	setTo(0)
	equal(t, "the sign-in of a clock ahead", isSignedIn(ahead), false)
}

func TestPayloadsThatAClockAheadHasExpiredAreNoLoss(t *testing.T) {
	s, clock := startShopByClock(t)
	key := s.searcher("")
	equal(t, "a call whose arguments are kept", verdict(must(s.searchAs(key, "ann"))), "allow")
	for _, ahead := range []time.Duration{year, 0} {
		time.Sleep(time.Second) // in which NATS removes what is over
		testbed.Check(t, s.Stop())
		clock.set(ahead)
		s.restart()
	}
	equal(t, "another's call", verdict(must(s.searchAs(key, "bob"))), "allow")
}

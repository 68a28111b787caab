package durability_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const year = 365 * 24 * time.Hour

// shiftedClock controls the wall clock of the processes that get its environment. It never changes the machine's clock.
type shiftedClock struct {
	env  []string
	file *os.File
}

func newShiftedClock(t *testing.T) shiftedClock {
	testbed.OnlyWithAll(t, "needs a C compiler")
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("a process's clock is shifted only on Linux for x86-64")
	}
	dir := t.TempDir()
	library := filepath.Join(dir, "shifted_clock.so")
	// Go's runtime accepts the symbol only if it has the version that the kernel's vDSO gives it.
	compile := exec.Command("cc", "-shared", "-fPIC", "-fno-stack-protector",
		"-Wl,-soname,LINUX_2.6", "-Wl,--default-symver", "-o", library, "testdata/shifted_clock.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	c := shiftedClock{file: testbed.Must(os.Create(filepath.Join(dir, "shift")))}
	t.Cleanup(func() { _ = c.file.Close() })
	c.env = []string{"LD_PRELOAD=" + library, "CLOCK_SHIFT_FILE=" + c.file.Name()}
	c.set(0)
	return c
}

func (c shiftedClock) set(ahead time.Duration) {
	testbed.Must(c.file.WriteAt(byteorder.LittleEndian.AppendUint64(nil, uint64(ahead/time.Second)), 0))
}

// awaitCorrections waits until the log has this many clock corrections, and every service is deciding again.
func awaitCorrections(f *testkit.SpendingFixture, total int) {
	f.T.Helper()
	testbed.Eventually(f.T, "the jump is corrected", func() bool {
		status, err := f.Root().Status(f.T.Context())
		if err != nil || status.ClockCorrections.Total != total {
			return false
		}
		return total == 0 || !slices.ContainsFunc(status.Instances, func(instance api.Instance) bool {
			return instance.Position < status.ClockCorrections.Latest.Position || instance.Fault != ""
		})
	})
}

func startWithShiftedClock(t *testing.T) (*testkit.SpendingFixture, shiftedClock) {
	clock := newShiftedClock(t)
	f := testkit.StartSpending(t, append(clock.env, testkit.NoEngine)...)
	f.EditPolicy("roles:",
		`tools: [{tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, logging: retained, retention_policy: hour}]
retention_policies: [{name: hour, keep: 1h}]
limits: [{name: once, per: [user], window: 7d, max_calls: 1}]
roles:`)
	return f, clock
}

func searchAs(f *testkit.SpendingFixture, key *api.NewKey, user string) (*api.Decision, error) {
	asked := testkit.Intent(f.NewID("search"), "run", "search")
	asked.User = user
	return f.As(key).Ask(f.T.Context(), asked)
}

func newSearchKey(f *testkit.SpendingFixture, ttl string) *api.NewKey {
	return testbed.Must(f.Root().CreateKey(f.T.Context(),
		api.KeyRequest{Grant: api.Grant{Tenant: "acme", Scopes: []string{"tool:search", "assert:user"}}, TTL: ttl}))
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
			f, clock := startWithShiftedClock(t)
			jump := func(ahead time.Duration, corrections int) {
				if c.stopped {
					testbed.Check(t, f.Stop())
				}
				clock.set(ahead)
				if c.stopped {
					f.Restart()
				}
				awaitCorrections(f, corrections)
			}
			longLived := newSearchKey(f, "24h")
			testkit.Equal(t, "the first call", testkit.Verdict(testbed.Must(searchAs(f, longLived, "ann"))), "allow")

			jump(c.wrong, c.corrections[0])
			task := f.OpenTask("GBP", 5000)
			shortLived := newSearchKey(f, "2s")
			token := task.Token("direct", 100, testkit.WithTTL("2s"))
			waiting := testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), task.SpendRequest("direct", 600)))
			wrongPermit := testbed.Must(searchAs(f, newSearchKey(f, ""), "bob")).Permit

			jump(0, c.corrections[1])
			verifier := client.NewVerifier(f.URL)
			for _, user := range []string{"ann", "bob"} {
				testkit.Equal(t, user+"'s second call in a week", testbed.Must(searchAs(f, longLived, user)).Decision, api.Deny)
			}
			testbed.Must(verifier.Verify(t.Context(), testbed.Must(searchAs(f, longLived, "cat")).Permit, "search", nil))
			if _, err := verifier.Verify(t.Context(), wrongPermit, "search", nil); !errors.Is(err, client.ErrFromTheFuture) &&
				!errors.Is(err, client.ErrExpired) {
				t.Errorf("a permit of the wrong clock gets %v", err)
			}
			if left := time.Until(testbed.Must(f.Root().Approval(t.Context(), waiting.ApprovalID)).ExpiresAt); left > 25*time.Hour {
				t.Errorf("an approval has %v left", left)
			}
			newKey := newSearchKey(f, "1s")
			newToken := task.Token("direct", 100, testkit.WithTTL("1s"))
			time.Sleep(2 * time.Second)
			for _, key := range []*api.NewKey{shortLived, newKey} {
				testkit.Equal(t, "a key that has run out", f.Status(key.Secret, "GET /v1/me", ""), 401)
			}
			for _, token := range []*api.Decision{token, newToken} {
				testkit.Equal(t, "a token that has run out", task.Redeem(token, 100, "late").Reason, api.ReasonExpired)
			}
			task.AwaitBalance("open 0 0")
			shown, _, _ := f.TryCLI("", "status") // the command fails, because there is no ClickHouse
			testkit.Contains(t, shown, "Jumps of the clock")
		})
	}
}

func TestARemitThatWasOffForAMonthStartsAsUsual(t *testing.T) {
	f, clock := startWithShiftedClock(t)
	key, shortLived := newSearchKey(f, ""), newSearchKey(f, "24h")
	testkit.Equal(t, "the first call", testkit.Verdict(testbed.Must(searchAs(f, key, "ann"))), "allow")
	testbed.Check(t, f.Stop())
	clock.set(30 * 24 * time.Hour)
	f.Restart()
	testkit.Equal(t, "a call in the new week", testkit.Verdict(testbed.Must(searchAs(f, key, "ann"))), "allow")
	testkit.Equal(t, "a key of one day", f.Status(shortLived.Secret, "GET /v1/me", ""), 401)
	testkit.Equal(t, "corrections", testbed.Must(f.Root().Status(t.Context())).ClockCorrections.Total, 0)
}

func TestASignInEndsWhenTheClockGoesBack(t *testing.T) {
	f, clock := startWithShiftedClock(t)
	setTo := func(ahead time.Duration) {
		testbed.Check(t, f.Stop())
		clock.set(ahead)
		f.Restart()
	}
	isSignedIn := func(b testkit.Browser) bool {
		b.URL = f.URL // a cookie is for any port
		return strings.Contains(b.Visit("", nil), `name="token"`)
	}
	early, _ := f.SignIn(f.RootKey)
	setTo(-30 * time.Second) // too little to make the cookie look as if it came from the future
	late, _ := f.SignIn(f.RootKey)
	testkit.Equal(t, "the sign-in before a correction", isSignedIn(early), false)
	testkit.Equal(t, "the sign-in after it", isSignedIn(late), true)

	setTo(year)
	ahead, _ := f.SignIn(f.RootKey)
	setTo(0)
	testkit.Equal(t, "the sign-in of a clock ahead", isSignedIn(ahead), false)
}

func TestPayloadsExpiredByAFastClockDoNotCountAsDataLoss(t *testing.T) {
	f, clock := startWithShiftedClock(t)
	key := newSearchKey(f, "")
	testkit.Equal(t, "a call whose arguments are kept", testkit.Verdict(testbed.Must(searchAs(f, key, "ann"))), "allow")
	for _, ahead := range []time.Duration{year, 0} {
		time.Sleep(time.Second) // gives NATS time to remove what has expired
		testbed.Check(t, f.Stop())
		clock.set(ahead)
		f.Restart()
	}
	testkit.Equal(t, "another's call", testkit.Verdict(testbed.Must(searchAs(f, key, "bob"))), "allow")
}

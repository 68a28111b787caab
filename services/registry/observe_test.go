package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const day = 24 * time.Hour

func (s *state) tryObserve(t *testing.T, keyID string, request api.ObserveRequest) (api.Observed, error) {
	caused, observed, err := s.observe(keyID, request, now)
	s.record(t, caused...)
	return observed, err
}

func (s *state) tryEnd(t *testing.T, tenant, role string) (api.Observed, error) {
	caused, observed, err := s.endObserving("editor", commands.ObserveTarget{Tenant: tenant, Role: role}, now)
	s.record(t, caused...)
	return observed, err
}

func (s *state) mustObserve(t *testing.T, tenant, role, length string) api.Observed {
	return testbed.Must(s.tryObserve(t, "editor", api.ObserveRequest{Tenant: tenant, Role: role, For: length}))
}

// observedFile returns a policy file that observes acme for a time.
func observedFile(length time.Duration) commands.PolicyChange {
	return file(testPolicy + "observe: [{tenant: acme, until: " + now.Add(length).Format(time.RFC3339) + "}]")
}

func expectChanges(t *testing.T, changes []api.ObserveChange, want ...string) {
	t.Helper()
	var got []string
	for _, change := range changes {
		got = append(got, fmt.Sprint(change.Action, " ", nameOf(change.Observe), " ", change.Until.Sub(now).Hours()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %q; want %q", got, want)
	}
}

// expectNotices records the events that are due some time after now, and compares them.
func (s *state) expectNotices(t *testing.T, after time.Duration, want ...string) {
	t.Helper()
	var got []string
	for data := s.Due(now.Add(after)); data != nil && len(got) <= len(want); data = s.Due(now.Add(after)) {
		text := events.Name(data) + " " + events.RefOf(data).Tenant
		if ended, ok := data.(*events.ObserveEnded); ok && ended.Early {
			text += " by " + ended.By.Name()
		}
		got = append(got, text)
		s.record(t, data)
	}
	if !slices.Equal(got, want) {
		t.Errorf("after %s, the events are %q; want %q", after, got, want)
	}
}

func TestWhoMayObserveWhomAndForHowLong(t *testing.T) {
	s := testState(t)
	for _, test := range []struct {
		by            string
		request       api.ObserveRequest
		status, cause string
	}{
		{"admin", api.ObserveRequest{Tenant: "acme", For: "1d"}, "403", "admin:policy"},
		{"editor", api.ObserveRequest{For: "1d"}, "422", "tenant is required"},
		{"editor", api.ObserveRequest{Tenant: "acne", For: "1d"}, "422", `no tenant "acne"`},
		{"editor", api.ObserveRequest{Tenant: "acme", Role: "bat", For: "1d"}, "422", `no role "bat"`},
		{"editor", api.ObserveRequest{Tenant: "acme"}, "422", "either for"},
		{"editor", api.ObserveRequest{Tenant: "acme", For: "1d", Until: now.Add(day)}, "422", "either for"},
		{"editor", api.ObserveRequest{Tenant: "acme", For: "7"}, "422", "with its unit"},
		{"editor", api.ObserveRequest{Tenant: "acme", For: "90d1s"}, "422", "at most 90 days"},
		{"editor", api.ObserveRequest{Tenant: "acme", Until: now}, "422", "has passed"},
		{"editor", api.ObserveRequest{Tenant: "acme", For: "90d"}, "ok", ""},
	} {
		_, err := s.tryObserve(t, test.by, test.request)
		expect(t, test.request, err, test.status, test.cause)
	}
	if !s.Policy.Observes("acme", "bot", now) || s.Policy.Observes("globex", "bot", now) {
		t.Errorf("the entries are %v; want one for acme", s.Policy.Document.Observe)
	}
}

func TestObservingChangesNothingElse(t *testing.T) {
	s := testState(t)
	testbed.Must(s.tryApply(t, "root", file(testPolicy+"webhooks: [{url: 'https://a.example', credential: a, events: [freeze.set]}]")))
	// Another key's policy keeps the binding that it no longer uses. The root key's own policy would remove it.
	testbed.Must(s.tryApply(t, "editor", file(testPolicy)))
	before := string(testbed.Must(s.Policy.Document.JSON()))

	request := api.ObserveRequest{Tenant: "acme", For: "1d"}
	first := testbed.Must(s.tryObserve(t, "root", request))
	again := testbed.Must(s.tryObserve(t, "root", request))
	if again.RegistryVersion != first.RegistryVersion || len(again.Changes) > 0 {
		t.Errorf("the same request again gives %+v; want no change", again)
	}
	testbed.Must(s.tryEnd(t, "acme", ""))
	if after := string(testbed.Must(s.Policy.Document.JSON())); after != before || len(s.bindings) != 1 {
		t.Errorf("the policy is %s with the bindings %v; want %s with one", after, s.bindings, before)
	}
}

func TestEndingATenantEndsAllItsEntries(t *testing.T) {
	s := testState(t)
	for _, role := range []string{"", "bot", "voter"} {
		s.mustObserve(t, "acme", role, "1h")
	}
	s.mustObserve(t, "globex", "", "1h")

	_, err := s.tryEnd(t, "acme", "capped")
	expect(t, "a role that only the tenant's entry covers", err, "422", "would stay observed")
	expectChanges(t, testbed.Must(s.tryEnd(t, "acme", "voter")).Changes, "ended acme/voter 1")
	expectChanges(t, testbed.Must(s.tryEnd(t, "acme", "")).Changes, "ended acme 1", "ended acme/bot 1")
	expectChanges(t, testbed.Must(s.tryEnd(t, "acme", "")).Changes)
	if left := s.Policy.Observing("", now); len(left) != 1 || left[0].Tenant != "globex" {
		t.Errorf("%v are left; want globex", left)
	}
}

func TestApplySaysHowObservingChanges(t *testing.T) {
	s := testState(t)
	for _, step := range []struct {
		change commands.PolicyChange
		want   []string
	}{
		{observedFile(-day), nil},
		{observedFile(day), []string{"started acme 24"}},
		{observedFile(day), nil},
		{observedFile(2 * day), []string{"extended acme 48"}},
		{observedFile(day), []string{"shortened acme 24"}},
		{file(testPolicy), []string{"ended acme 24"}},
		{observedFile(day), []string{"started acme 24"}},
		{observedFile(-day), []string{"ended acme 24"}},
	} {
		for _, step.change.DryRun = range []bool{true, false} {
			expectChanges(t, testbed.Must(s.tryApply(t, "editor", step.change)).ObserveChanges, step.want...)
		}
	}
}

func TestAnOldFileDoesNotBringBackWhatAnOperatorCutShort(t *testing.T) {
	for name, cut := range map[string]func(*state){
		"ended":     func(s *state) { testbed.Must(s.tryEnd(t, "acme", "")) },
		"shortened": func(s *state) { s.mustObserve(t, "acme", "", "1h") },
		"renewed and ended": func(s *state) {
			s.mustObserve(t, "acme", "", "8d")
			testbed.Must(s.tryEnd(t, "acme", ""))
		},
	} {
		s := testState(t)
		testbed.Must(s.tryApply(t, "editor", observedFile(7*day)))
		cut(s)
		_, err := s.tryApply(t, "root", observedFile(7*day))
		expect(t, name, err, "422", "editor cut that short")
		if want := "remit observe --tenant acme --until 2026-03-08T00:00:00Z"; !strings.HasSuffix(outcome(err), want) {
			t.Errorf("%s: %s; want it to end with %s", name, outcome(err), want)
		}

		later := observedFile(9 * day)
		later.DryRun = true
		_, err = s.tryApply(t, "root", later)
		expect(t, name+", and a later end", err, "ok", "")

		s.mustObserve(t, "acme", "", "7d")
		_, err = s.tryApply(t, "root", observedFile(7*day))
		expect(t, name+", and observed again", err, "ok", "")
	}
}

func TestAnEntryIsWarnedOfOnceAndThenEnds(t *testing.T) {
	s := testState(t)
	s.mustObserve(t, "acme", "", "7d")
	s.mustObserve(t, "globex", "", "2h")
	s.expectNotices(t, time.Hour-time.Second)
	s.expectNotices(t, time.Hour, "observe.ending globex")
	s.expectNotices(t, 6*day-time.Second, "observe.ended globex")
	s.expectNotices(t, 6*day, "observe.ending acme")

	s.mustObserve(t, "globex", "", "30d") // Another change of the policy does not repeat the warning.
	s.expectNotices(t, 6*day)
	s.mustObserve(t, "acme", "", "10d")
	s.expectNotices(t, 8*day)
	s.expectNotices(t, 9*day, "observe.ending acme")
	testbed.Must(s.tryEnd(t, "acme", ""))
	s.expectNotices(t, 9*day, "observe.ended acme by editor")
	s.expectNotices(t, 100*day, "observe.ended globex") // It is too late to warn.
}

package registry

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestNoSignOutIsForgottenWhileItsSessionCouldLast(t *testing.T) {
	s := testState(t)
	version := s.Version
	for i := range catalog.MaxSignOuts {
		s.record(t, testbed.Must(s.signOut("editor", api.SignOut{SessionID: fmt.Sprint(i)}, now))...)
	}
	again := testbed.Must(s.signOut("editor", api.SignOut{SessionID: "0"}, now))
	if again != nil || s.Version != version || s.Key("admin").HasSignedOut("0") {
		t.Errorf("a retry causes %v, and the version has gone from %d to %d", again, version, s.Version)
	}
	_, err := s.signOut("editor", api.SignOut{SessionID: "more"}, now.Add(api.SessionLifetime))
	expect(t, "one too many", err, "429", "revoke it")
	_, err = s.signOut("admin", api.SignOut{}, now)
	expect(t, "no session", err, "422", "session_id")

	s.record(t, testbed.Must(s.signOut("editor", api.SignOut{SessionID: "more"}, now.Add(3*api.SessionLifetime)))...)
	if key := s.Key("editor"); key.HasSignedOut("0") || !key.HasSignedOut("1") || !key.HasSignedOut("more") {
		t.Error("a later sign-out does not take the place of the oldest")
	}
}

func TestALossOfTheLogEndsTheSessionsBeforeIt(t *testing.T) {
	s := testState(t)
	before, after := ident.NewAt("ses_", now.Add(-time.Second)), ident.NewAt("ses_", now.Add(time.Second))
	for _, intact := range []bool{true, false} {
		s.record(t, &events.LogRecovered{Revision: s.revision(events.Actor{}), LogIsWhole: intact})
		if root := s.Key("root"); s.SessionHasEnded(root, before) == intact || s.SessionHasEnded(root, after) {
			t.Errorf("with the log intact: %t; the earlier has ended: %t; the later: %t",
				intact, s.SessionHasEnded(root, before), s.SessionHasEnded(root, after))
		}
	}
}

package registry

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// undatedLifetime is how long a token without iat is assumed to last. Refusing such tokens outright would lock their
// holders out for good after one revocation or recovery.
const undatedLifetime = 24 * time.Hour

// digest stands for some names in a table that must stay small however long they are.
type digest [16]byte

func digestOf(names ...string) digest {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return digest(sum[:16])
}

// holderOf identifies who holds a key. It leaves out the role, the groups and the rule, so that a change of those does
// not undo a revocation.
func holderOf(key *events.KeyCreated) digest {
	person, workload := key.Identity.Person, key.Identity.Workload
	return digestOf(key.Tenant, string(key.Audience), person.Issuer, person.ID, workload.Issuer, workload.ID)
}

// lastRevocation returns the last revocation of a key of the same holder, or of the key's user.
func (s *state) lastRevocation(key *events.KeyCreated) catalog.Cutoff {
	return s.revokedHolders[holderOf(key)].Later(s.UserRevocation(key.Tenant, key.User))
}

// checkTokensAreNewer refuses a token from before a revocation. When a workload acts for a person, the revocation of
// either's own key counts for their token too.
func (s *state) checkTokensAreNewer(asked *commands.KeyIssue, key *events.KeyCreated, now time.Time) error {
	if asked.Actor == nil {
		return s.checkIssuedAfter(asked.Subject, s.lastRevocation(key), now)
	}
	person, workload := *key, *key
	person.Identity.Workload, workload.Identity.Person = api.Subject{}, api.Subject{}
	return cmp.Or(
		s.checkIssuedAfter(asked.Subject, s.lastRevocation(key).Later(s.lastRevocation(&person)), now),
		s.checkIssuedAfter(asked.Actor, s.revokedHolders[holderOf(&workload)], now),
	)
}

// frozenIdentity is an identity's key that a freeze names by its id.
type frozenIdentity struct {
	keyID  string
	holder digest
}

// checkNoOtherKeyIsFrozen refuses a key under a new id to a holder whose key is frozen. A revocation or a change of their
// rule or groups would otherwise get them out of the freeze.
func (s *state) checkNoOtherKeyIsFrozen(key *events.KeyCreated) error {
	holder := holderOf(key)
	for freezeID, frozen := range s.frozenIdentities {
		if frozen.holder == holder && frozen.keyID != key.KeyID {
			return api.CodeForbidden.Problemf("this identity's key %s is frozen, so it gets no other until the freeze %s is lifted", frozen.keyID, freezeID)
		}
	}
	return nil
}

// checkIssuedAfter refuses a token from before a revocation, since clients renew their keys by themselves and would undo
// it at once. A loss of commits counts too, because those may have held a revocation.
func (s *state) checkIssuedAfter(token identity.Claims, revocation catalog.Cutoff, now time.Time) error {
	cutoff, event := revocation.At, "this identity's key was revoked"
	if s.LostAt().After(cutoff) {
		cutoff, event = s.LostAt(), "Remit's log was recovered"
	}
	if cutoff.IsZero() {
		return nil
	}
	when := cutoff.UTC().Format(time.RFC3339)
	for _, claim := range []string{"auth_time", "iat"} {
		issued, isDated := timeClaim(token, claim)
		if isDated && issued.After(cutoff) {
			return nil
		}
		if isDated {
			return api.CodeUnauthorized.Problemf("%s at %s, and the token's %s is not later; sign in again, or get a new token", event, when, claim)
		}
	}
	expiry, _ := timeClaim(token, "exp")
	if earliest := expiry.Add(-undatedLifetime); earliest.After(cutoff) && !earliest.After(now) {
		return nil
	}
	return api.CodeUnauthorized.Problemf("%s at %s, and the token has no iat to show that it is newer; "+
		"have the provider add iat, or wait for a day and use a token that lasts less than one", event, when)
}

// timeClaim reads a claim that is a Unix time in seconds.
func timeClaim(token identity.Claims, name string) (at time.Time, found bool) {
	const year10000 = 253_402_300_800
	seconds, found := token[name].(float64)
	if !found || seconds < 0 || seconds > year10000 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(seconds * 1000)), true
}

package registry

import (
	"regexp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// wellFormedSecret matches a secret that is long enough to hold the 120 random bits of an id.
var wellFormedSecret = regexp.MustCompile(`^` + api.SecretPrefix + `[!-~]{24,}$`)

// checkRootFile refuses a root key file that is damaged. Adopting its content would revoke the real root key, and let
// in anyone who guesses what is left of it. The result replaces is set if the secret is new and succeeds an earlier
// root key.
func (s *state) checkRootFile(path, secret string) (replaces bool, err error) {
	if s.KeyWithSecret(ident.HashSecret(secret)) != nil {
		return false, nil
	}
	replaces = slices.ContainsFunc(s.KeysAfter(""), func(key *catalog.Key) bool { return key.Root })
	if ident.IsRootSecret(secret) || (!replaces && wellFormedSecret.MatchString(secret)) {
		return replaces, nil
	}
	return false, api.CodeConflict.Problemf("%s is damaged: it holds neither the root key nor a new one that Remit has made. "+
		"Put it back from a backup, or delete it to get a new root key", path)
}

var errNotRoot = api.CodeConflict.Problemf(
	"admin.key holds a key that is not the root key, or no longer; delete the file to get a new one")

// adoptRoot makes the secret in the data folder the root key, and revokes any earlier root key. The keys that an
// earlier root key created stay active. There are no events if the secret is the root key already.
func (s *state) adoptRoot(creds credentials, now time.Time) ([]events.Data, error) {
	if known := s.KeyWithSecret(creds.secretSHA256); known != nil {
		if !known.Root || known.Status(now) != catalog.Active {
			return nil, errNotRoot
		}
		return nil, nil
	}
	var changes []events.Data
	revision := s.revision(events.Actor{})
	for _, key := range s.KeysAfter("") {
		if key.Root && key.Status(now) == catalog.Active {
			changes = append(changes, revoked(key, revision))
			revision.Version++
		}
	}
	return append(changes, &events.KeyCreated{
		Revision: revision, KeyID: creds.keyID, SecretSHA256: creds.secretSHA256, Grant: api.Grant{User: "admin"}, Root: true,
	}), nil
}

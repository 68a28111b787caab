package registry

import (
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// wellFormedSecret has at least the 120 random bits of an id.
var wellFormedSecret = regexp.MustCompile(`^` + api.SecretPrefix + `[!-~]{24,}$`)

// checkRootFile refuses a secret that damage has made, since adopting it would revoke the real root key, and let in
// whoever guesses what is left. It reports whether the secret is a new one that takes an earlier root key's place.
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

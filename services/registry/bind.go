package registry

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// maxNamedBindings limits the bindings that one refusal names.
const maxNamedBindings = 10

// bind returns the bindings that a key's policy would add and remove. A binding ties a credential or an account to the
// place where it may be used, so that a key that edits the policy cannot redirect secrets or money. The root key's
// policy replaces all bindings. Any other key's policy changes none, and is refused if it needs one that does not
// exist.
func (s *state) bind(key *catalog.Key, file *policyfile.File) (bound, unbound policy.Bindings, err error) {
	needed := file.Document.Bindings()
	if key.Root {
		return needed.Except(s.bindings.Has), s.bindings.Except(needed.Has), nil
	}
	missing := needed.Except(s.bindings.Permits)
	if len(missing) == 0 {
		return nil, nil, nil
	}
	var names []string
	positions := file.LocateBindings()
	for _, binding := range missing[:min(len(missing), maxNamedBindings)] {
		names = append(names, fmt.Sprintf("%.300s (%s)", binding, positions[binding]))
	}
	if more := len(missing) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return nil, nil, api.CodeForbidden.Problemf(
		"only the root key can bind a credential or an account, or trust an issuer, and this policy needs: %s", strings.Join(names, "; "))
}

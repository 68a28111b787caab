package registry

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxNamed bounds the roles and keys that one warning names.
const maxNamed = 100

// warnOfAssertedNames names the roles, and the keys without one, that meet a rule in which the name that they assert counts for nothing.
// It leaves out a role that has active keys, if they all state that name or may assert it.
func (s *state) warnOfAssertedNames(next *policy.Policy, now time.Time) (warnings []string) {
	rules := next.NameRules()
	if len(rules) == 0 {
		return nil
	}
	found := nameFindings{registry: catalog.Snapshot{Policy: next}, rules: rules, met: map[string][]int{}, affected: map[int][]string{}, named: map[finding]bool{}}
	hasKeys := map[string]bool{}
	var withoutRole []*catalog.Key
	for _, key := range s.KeysAfter("") {
		switch {
		case key.Tenant == "" || key.Status(now) != catalog.Active:
		case key.Role == "":
			withoutRole = append(withoutRole, key)
		default:
			hasKeys[key.Role] = true
			found.add("role "+key.Role, key)
		}
	}
	for _, role := range next.Document.Roles {
		if !hasKeys[role.Name] {
			found.add("role "+role.Name, &catalog.Key{KeyCreated: &events.KeyCreated{Grant: api.Grant{Role: role.Name}}})
		}
	}
	for _, key := range withoutRole {
		found.add("key "+key.KeyID, key)
	}
	return found.warnings()
}

// nameFindings gathers who is affected by each rule. Rules are known by their index.
type nameFindings struct {
	registry catalog.Snapshot
	rules    []policy.NameRule
	// met holds, for a role and a key's own scopes, the first rule that it meets for each name.
	met      map[string][]int
	affected map[int][]string
	named    map[finding]bool
}

type finding struct {
	rule int
	who  string
}

func (f *nameFindings) add(who string, key *catalog.Key) {
	for _, at := range f.rulesMetBy(&key.Grant) {
		if f.rules[at].Name.Of(key.Stated()) == "" && !f.named[finding{at, who}] {
			f.named[finding{at, who}] = true
			f.affected[at] = append(f.affected[at], who)
		}
	}
}

func (f *nameFindings) rulesMetBy(grant *api.Grant) []int {
	id := grant.Role + " " + strings.Join(grant.Scopes, " ")
	met, known := f.met[id]
	scopes := f.registry.ScopesOf(grant)
	if known || scopes.Has(scope.AssertUser) {
		return met
	}
	for at, rule := range f.rules {
		if !slices.ContainsFunc(met, func(earlier int) bool { return f.rules[earlier].Name == rule.Name }) && rule.AppliesTo(grant.Role, scopes) {
			met = append(met, at)
		}
	}
	f.met[id] = met
	return met
}

func (f *nameFindings) warnings() (warnings []string) {
	for at, rule := range f.rules {
		who := f.affected[at]
		if len(who) == 0 {
			continue
		}
		if len(who) > maxNamed {
			who = append(who[:maxNamed], fmt.Sprintf("%d more", len(who)-maxNamed))
		}
		warnings = append(warnings, fmt.Sprintf("%s: %s counts a call's %s only if its key states one (--%[3]s) or has the scope %[4]s",
			strings.Join(who, ", "), rule.Rule, rule.Name, scope.AssertUser))
	}
	return warnings
}

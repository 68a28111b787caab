package registry

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxNamedPerWarning limits the roles and keys that one warning names.
const maxNamedPerWarning = 100

// warnOfAssertedNames warns of the rules in the next policy that depend on a name, such as the user, which some callers
// can only assert. An asserted name grants nothing, which may surprise the policy's author. A warning names the roles
// that the rule applies to, and the keys that have no role. It leaves out a role that has active keys or identity rules,
// if all of them state the name or have the scope assert:user.
func (s *state) warnOfAssertedNames(next *policyfile.File, now time.Time) (warnings []string) {
	rules := next.NameRules()
	if len(rules) == 0 {
		return nil
	}
	found := nameFindings{
		registry:   catalog.Snapshot{Policy: next.Policy},
		rules:      rules,
		applicable: map[string][]int{},
		affected:   map[int][]string{},
		named:      map[finding]bool{},
	}
	hasKeys := map[string]bool{}
	var withoutRole []*catalog.Key
	for _, key := range s.KeysAfter("") {
		switch {
		case key.Tenant == "" || key.IsDelegated() || key.Status(now) != catalog.Active:
		case key.Role == "":
			withoutRole = append(withoutRole, key)
		default:
			hasKeys[key.Role] = true
			found.add("role "+key.Role, key)
		}
	}
	for _, key := range keysOfIdentityRules(next.Policy) {
		hasKeys[key.Role] = true
		found.add("role "+key.Role, key)
	}
	for _, role := range next.Document.Roles {
		if !hasKeys[role.Name] {
			found.add("role "+role.Name, &catalog.Key{KeyCreated: &events.KeyCreated{Grant: api.Grant{Role: role.Name}}})
		}
	}
	for _, key := range withoutRole {
		found.add("key "+key.KeyID, key)
	}
	return found.warnings(next)
}

// keysOfIdentityRules returns a key like those that each identity rule with a tenant and a role would give.
func keysOfIdentityRules(rules *policy.Policy) (keys []*catalog.Key) {
	for _, provider := range rules.Document.IdentityProviders {
		for _, rule := range provider.Rules {
			grant := identity.EntitlementOf(&provider, &rule).Grant
			if !rule.IsForWorkloads() {
				grant.User = "(a person)"
			}
			if grant.Tenant != "" && grant.Role != "" {
				keys = append(keys, &catalog.Key{KeyCreated: &events.KeyCreated{Grant: grant}})
			}
		}
	}
	return keys
}

// nameFindings collects the roles and keys that each rule affects. A rule is identified by its index in rules.
type nameFindings struct {
	registry catalog.Snapshot
	rules    []policy.NameRule
	// applicable caches rulesFor, by a grant's role and scopes.
	applicable map[string][]int
	// affected lists the roles and keys of each rule, and named keeps those lists free of duplicates.
	affected map[int][]string
	named    map[finding]bool
}

type finding struct {
	rule int
	who  string
}

// add lists who, a role or a key, under each rule that applies to the key and reads a name that the key does not state.
func (f *nameFindings) add(who string, key *catalog.Key) {
	for _, at := range f.rulesFor(&key.Grant) {
		if f.rules[at].Name.Of(key.BaseCall()) == "" && !f.named[finding{at, who}] {
			f.named[finding{at, who}] = true
			f.affected[at] = append(f.affected[at], who)
		}
	}
}

// rulesFor returns, for each kind of warning, the first rule that applies to a grant. A grant with assert:user has none.
func (f *nameFindings) rulesFor(grant *api.Grant) []int {
	id := grant.Role + " " + strings.Join(grant.Scopes, " ")
	applicable, known := f.applicable[id]
	scopes := f.registry.ScopesOf(grant)
	if known || scopes.Has(scope.AssertUser) {
		return applicable
	}
	for at, rule := range f.rules {
		nameIsCovered := slices.ContainsFunc(applicable, func(earlier int) bool {
			return f.rules[earlier].Name == rule.Name && f.rules[earlier].Matches == rule.Matches
		})
		if !nameIsCovered && rule.AppliesTo(grant.Role, scopes) {
			applicable = append(applicable, at)
		}
	}
	f.applicable[id] = applicable
	return applicable
}

func (f *nameFindings) warnings(file *policyfile.File) (warnings []string) {
	for at, rule := range f.rules {
		who := f.affected[at]
		if len(who) == 0 {
			continue
		}
		if len(who) > maxNamedPerWarning {
			who = append(who[:maxNamedPerWarning], fmt.Sprintf("%d more", len(who)-maxNamedPerWarning))
		}
		format := "%s: %s counts a call's %s only if its key states one (--%[3]s) or has the scope %[4]s"
		if rule.Matches {
			format = "%s: %s matches one %s, so a call avoids it by naming another or none, unless its key states one (--%[3]s); " +
				"trust only a backend with the scope %[4]s to name them"
		}
		message := fmt.Sprintf(format, strings.Join(who, ", "), rule.Rule, rule.Name, scope.AssertUser)
		if position, found := file.LocateEntry(rule.Section, rule.ID); found {
			message = position.String() + ": " + message
		}
		warnings = append(warnings, message)
	}
	return warnings
}

package access

import (
	"iter"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// newKeyID is the id of a key that does not exist yet. No real key can have it, and so no freeze.
const newKeyID = "(new key)"

// holder is a key that exists or could exist, and where it comes from.
type holder struct {
	judge.Prospect
	kind  api.AccessKind
	rules []api.AccessRule
}

func newKey(grant api.Grant, verified api.Identity) *catalog.Key {
	return &catalog.Key{KeyCreated: &events.KeyCreated{KeyID: newKeyID, Grant: grant, Identity: verified}}
}

func holderOfKey(key *catalog.Key) holder {
	kind := api.AccessKey
	switch {
	case key.IsDelegated():
		kind = api.AccessSubAgent
	case key.Identity.ActsForPerson():
		kind = api.AccessKeyForPerson
	}
	return holder{Prospect: judge.Prospect{Key: key}, kind: kind}
}

// path returns the holder's path, without what it can do.
func (r *Registry) path(h holder) api.AccessPath {
	call := r.Call(h.Key, &api.Intent{User: h.User}, events.Metering{})
	path := api.AccessPath{
		Kind: h.kind, Tenant: call.Tenant, Role: call.Role, PersonRole: call.Identity.PersonRole,
		ParentKeyID: h.Key.ParentKeyID, Rules: h.rules, Caller: call.Caller(),
	}
	if h.Key.KeyID != newKeyID {
		path.KeyID = h.Key.KeyID
		return path
	}
	if person := call.Identity.Person; person.Issuer != "" {
		path.Provenance.User = api.VerifiedAs(person) // a rule has no name yet, but says how it will be known
	}
	path.Provenance = path.Provenance.WithoutSubjects()
	return path
}

// tenants yields those of the policy's tenants that the answer covers, and that a key of this tenant can reach.
func (r *Registry) tenants(keyTenant string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, tenant := range r.Policy.Document.Tenants {
			id := tenant.TenantID
			if r.Covers(id) && policy.IsUnsetOr(keyTenant, id) && !yield(id) {
				return
			}
		}
	}
}

// givenKey is what one identity rule gives.
type givenKey struct {
	identity.Entitlement
	rule api.AccessRule
	// namesByEmail is set if the person's name is in lower case.
	namesByEmail bool
}

// givenKeys returns what the rules of the covered tenants give: to workloads, and to people.
func (r *Registry) givenKeys() (workloads, people []givenKey) {
	for i := range r.Policy.Document.IdentityProviders {
		provider := &r.Policy.Document.IdentityProviders[i]
		for at := range provider.Rules {
			rule := &provider.Rules[at]
			given := givenKey{
				Entitlement:  identity.EntitlementOf(provider, rule),
				rule:         api.AccessRule{Provider: provider.Name, Index: at, Group: rule.Group, When: rule.When},
				namesByEmail: provider.NamesByEmail(),
			}
			switch {
			case !r.Covers(rule.Tenant):
			case rule.IsForWorkloads():
				workloads = append(workloads, given)
			default:
				people = append(people, given)
			}
		}
	}
	return workloads, people
}

// holder returns who would have the key. The user is the name of a person, or "" for anyone who matches the rule.
func (g givenKey) holder(user string) holder {
	isPerson := g.Identity.Person.Issuer != ""
	if isPerson && g.namesByEmail {
		user = api.CanonicalUser(user)
	}
	if isPerson {
		g.Grant.User = user
	}
	prospect := judge.Prospect{Key: newKey(g.Grant, g.Identity), Open: judge.Open{User: isPerson && user == ""}, User: user}
	return holder{Prospect: prospect, kind: api.AccessIdentityRule, rules: []api.AccessRule{g.rule}}
}

// ruleHolders yields the holders of every key that the identity rules could give: each rule's own, and then each
// workload's for each person of its tenant. A holder is built only if its function is called.
func (r *Registry) ruleHolders(user string) iter.Seq[func() holder] {
	workloads, people := r.givenKeys()
	return func(yield func(func() holder) bool) {
		for _, rules := range [][]givenKey{people, workloads} {
			for i := range rules {
				if !yield(func() holder { return rules[i].holder(user) }) {
					return
				}
			}
		}
		for w := range workloads {
			for p := range people {
				workload, person := &workloads[w], &people[p]
				if workload.Grant.Tenant == person.Grant.Tenant && !yield(func() holder { return workload.actingFor(person, user) }) {
					return
				}
			}
		}
	}
}

func (g givenKey) actingFor(person *givenKey, user string) holder {
	g.Entitlement, g.namesByEmail = g.ActingFor(person.Entitlement), person.namesByEmail
	acting := g.holder(user)
	acting.kind = api.AccessRuleForPerson
	acting.rules = append(acting.rules, person.rule)
	return acting
}

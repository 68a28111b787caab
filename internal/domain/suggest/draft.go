package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Request says what to make a suggestion for.
type Request struct {
	// Base is the policy to add to. InForce is the one in force, by which the calls are taken to have been judged.
	Base, InForce *policy.Policy
	// Keys has every key that is listed or that made a call, whatever its status.
	Keys []*catalog.Key
	// Tenant is the tenant whose calls are provided for, or "" for all.
	Tenant string
	// Approver is who approves the calls of new tools, if Base has no default approval policy. It may be empty.
	Approver          string
	Since, Until, Now time.Time
}

// Draft is a suggestion that has its entries and scopes, and no limits yet.
type Draft struct {
	Request
	traffic *Traffic
	// calls has the groups of tool and model calls of every tenant, and own those of the request's tenants.
	calls, own []*Group
	keys       map[string]*catalog.Key
	// activeKeys has the active keys, by role.
	activeKeys map[string][]*catalog.Key

	// document is the suggested policy so far. It shares the entries that it has not changed with Base.
	document policy.Document
	// newTools has the ids of the tools that the suggestion adds.
	newTools map[string]bool
	// callersOf has the tenants that called a new tool, if its allowed_tenants also has others that are still observed.
	callersOf map[string][]string
	// judgedBy is InForce without the conditions that suggestions wrote. Those are always judged afresh.
	judgedBy *policy.Policy
	// obstacles says, by the name of a tool or model, why it got no entry.
	obstacles map[string]string
	prices    []Price
	result    api.Suggestion
}

// NewDraft adds to a policy the entries and scopes that the traffic needs.
func NewDraft(request Request, traffic *Traffic) *Draft {
	d := &Draft{
		Request: request, traffic: traffic, document: *request.Base.Document,
		keys: map[string]*catalog.Key{}, activeKeys: map[string][]*catalog.Key{},
		newTools: map[string]bool{}, callersOf: map[string][]string{}, obstacles: map[string]string{},
	}
	for _, key := range request.Keys {
		d.keys[key.KeyID] = key
		if key.Status(request.Now) == catalog.Active && !key.IsDelegated() {
			d.activeKeys[key.Role] = append(d.activeKeys[key.Role], key)
		}
	}
	d.calls = where(traffic.Groups, func(g *Group) bool { return g.Call.Operation != api.OperationSpend && d.keys[g.Call.KeyID] != nil })
	for i, group := range d.calls {
		d.calls[i] = withoutSuggestedDenial(group)
	}
	d.own = where(d.calls, d.isOwn)
	d.result = api.Suggestion{Since: d.Since, Until: d.Until, Tenant: d.Tenant, Calls: countCalls(d.own) + traffic.LeftOut}
	if d.result.Calls == 0 {
		return d
	}
	d.document.Roles = slices.Clone(d.document.Roles)
	d.judgedBy = withoutSuggested(*d.InForce.Document)
	d.endObserving()
	d.addModels()
	d.addTools()
	d.widenConditions()
	d.addScopes()
	d.reviewCalls()
	d.reviewFlows()
	return d
}

// Prices returns the price of each class of calls that the draft may allow. Usage is to be measured with them.
func (d *Draft) Prices() []Price { return d.prices }

// Finish adds the limits, and returns the suggestion.
func (d *Draft) Finish(usage *Usage) (api.Suggestion, error) {
	if d.result.Calls > 0 {
		d.reviewLimits(usage)
		d.addLimits(usage)
		d.markUnused()
	}
	// What would be refused comes first, with the most calls at the top.
	slices.SortStableFunc(d.result.Review, func(a, b api.ReviewItem) int { return cmp.Compare(b.Refused, a.Refused) })
	encoded, err := d.document.JSON()
	d.result.Policy = encoded
	return d.result, err
}

func (d *Draft) isOwn(group *Group) bool { return policy.IsUnsetOr(d.Tenant, group.Call.Tenant) }

// rules indexes the document as it is now.
func (d *Draft) rules() *policy.Policy {
	document := d.document
	document.Roles = slices.Clone(document.Roles)
	return policy.New(&document)
}

// endObserving removes the entries under observe that are for the request's tenants.
func (d *Draft) endObserving() {
	observed := where(d.own, func(g *Group) bool { return g.Observation != nil })
	d.document.Observe = nil
	for _, entry := range d.Base.Document.Observe {
		if !policy.IsUnsetOr(d.Tenant, entry.Tenant) {
			d.document.Observe = append(d.document.Observe, entry)
			continue
		}
		d.result.Edits = append(d.result.Edits, api.PolicyEdit{Action: api.EditRemove, Section: "observe", Name: entry.Name()})
		covers := func(g *Group) bool { return g.Call.Tenant == entry.Tenant && policy.IsUnsetOr(entry.Role, g.Call.Role) }
		if entry.IsActive(d.Now) && !slices.ContainsFunc(observed, covers) {
			d.reviewf(entry.Name(), "Observing ends, although no call was observed in the period.")
		}
	}
	for _, entry := range d.InForce.Document.Observe {
		isKept := slices.ContainsFunc(d.document.Observe, func(kept policy.Observe) bool { return kept.Name() == entry.Name() })
		if entry.IsActive(d.Now) && !isKept && !policy.IsUnsetOr(d.Tenant, entry.Tenant) {
			d.reviewf(entry.Name(), "It is observed now, but not in this policy, which has nothing for its calls. Add it under observe.")
		}
	}
}

// appended returns a list with one more entry, and never writes to the array of the original, which may be Base's.
func appended[T any](list []T, entry T) []T { return append(slices.Clip(list), entry) }

// noteAdded records that an entry has been added to a section. The value is the entry as a file should have it.
func (d *Draft) noteAdded(section, name string, value any, comment string) {
	d.result.Edits = append(d.result.Edits, api.PolicyEdit{
		Action: api.EditAdd, Section: section, Name: name, Value: encode(value), Comment: comment,
	})
}

// noteAppended records that a value has been added to one of a role's lists.
func (d *Draft) noteAppended(role, field string, value any, comment string) {
	d.result.Edits = append(d.result.Edits, api.PolicyEdit{
		Action: api.EditAppend, Section: "roles", Name: role, Field: field, Value: encode(value), Comment: comment,
	})
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // its text came from the log's JSON, and so is valid
	return encoded
}

func (d *Draft) reviewf(subject, format string, args ...any) {
	d.result.Review = append(d.result.Review, api.ReviewItem{Subject: subject, Message: fmt.Sprintf(format, args...)})
}

// allowedTenants returns the allowed_tenants of a new entry, given the tenants that need it and those that it could be
// open to. The list is left out only if it would restrict nothing.
func (d *Draft) allowedTenants(needing []string, possible policy.AllowList) policy.AllowList {
	tenants := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(needing))), func(tenant string) bool {
		return !d.Base.Tenants[tenant] || !possible.Allows(tenant)
	})
	if possible == nil && len(tenants) == len(d.Base.Tenants) {
		return nil
	}
	return tenants
}

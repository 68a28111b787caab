package registry

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// The actions of an api.Change.
const (
	added   = "added"
	changed = "changed"
	removed = "removed"
)

// sections lists the policy's sections in the order of the file, each with the field that names its entries.
var sections = []struct{ name, id string }{
	{"tenants", "tenant_id"}, {"roles", "name"}, {"identity_providers", "name"},
	{"models", "model_id"}, {"mcp_servers", "server_id"}, {"api_servers", "server_id"},
	{"tools", "tool_id"}, {"retention_policies", "name"}, {"approvers", "user"}, {"approval_policies", "name"}, {"limits", "name"},
	{"flows", "name"}, {"merchants", "merchant_id"}, {"spending", ""}, {"rails", ""}, {"accounting", ""},
	{"webhooks", "url"}, {"observe", "tenant"},
}

// fields is a JSON object whose members are left undecoded.
type fields = map[string]jsontext.Value

// diff lists how a policy, given as stored JSON, differs from the current one. The list is empty only if the two are
// the same, so even a change in the order of a section's entries is listed.
func diff(current *policy.Document, stored []byte) (changes []api.Change, err error) {
	var before, after fields
	previous, err := current.JSON()
	if err := cmp.Or(err, json.Unmarshal(previous, &before), json.Unmarshal(stored, &after)); err != nil {
		return nil, err
	}
	for _, section := range sections {
		if bytes.Equal(before[section.name], after[section.name]) {
			continue
		}
		_, old, oldErr := entries(before[section.name], section.id)
		order, next, nextErr := entries(after[section.name], section.id)
		if err := cmp.Or(oldErr, nextErr); err != nil {
			return nil, err
		}
		found := diffEntries(section.name, old, next, order)
		if len(found) == 0 {
			found = []api.Change{{Action: changed, Section: section.name, Name: "(order)"}}
		}
		changes = append(changes, found...)
	}
	return changes, nil
}

// entries returns a section's entries by name, and their names in order. A section that is not a list has no id field,
// and is treated as one entry with no name.
func entries(section jsontext.Value, id string) (order []string, byName map[string]fields, err error) {
	if section == nil {
		return nil, nil, nil
	}
	if id == "" {
		section = slices.Concat([]byte("["), section, []byte("]"))
	}
	var list []fields
	err = json.Unmarshal(section, &list)
	byName = make(map[string]fields, len(list))
	for _, entry := range list {
		name, _ := jsontext.AppendUnquote(nil, entry[id])                        // empty where there is no id
		if role, err := jsontext.AppendUnquote(nil, entry["role"]); err == nil { // an entry under observe, as Observe.Name
			name = slices.Concat(name, []byte("/"), role)
		}
		order = append(order, string(name))
		byName[string(name)] = entry
	}
	return order, byName, err
}

func diffEntries(section string, old, next map[string]fields, order []string) (changes []api.Change) {
	for _, name := range order {
		if old[name] == nil {
			changes = append(changes, api.Change{Action: added, Section: section, Name: name})
		} else if differing := diffFields(old[name], next[name]); len(differing) > 0 {
			changes = append(changes, api.Change{Action: changed, Section: section, Name: name, Fields: differing})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if next[name] == nil {
			changes = append(changes, api.Change{Action: removed, Section: section, Name: name})
		}
	}
	return changes
}

func diffFields(old, next fields) (changes []api.FieldChange) {
	both := maps.Clone(old)
	maps.Copy(both, next)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !bytes.Equal(old[name], next[name]) {
			changes = append(changes, api.FieldChange{Field: name, From: []byte(old[name]), To: []byte(next[name])})
		}
	}
	return changes
}

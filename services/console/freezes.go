package console

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// freezeField is one field of an api.FreezeTarget, with the word that the page uses for it.
type freezeField struct {
	kind string
	of   func(*api.FreezeTarget) *string
}

// freezeFields lists what the form can freeze by name, in the order of its selector.
var freezeFields = []freezeField{
	{"tool", func(t *api.FreezeTarget) *string { return &t.Tool }},
	{"agent", func(t *api.FreezeTarget) *string { return &t.Agent }},
	{"run", func(t *api.FreezeTarget) *string { return &t.RunID }},
	{"key", func(t *api.FreezeTarget) *string { return &t.KeyID }},
	{"user", func(t *api.FreezeTarget) *string { return &t.User }},
	{"customer", func(t *api.FreezeTarget) *string { return &t.Customer }},
	{"model", func(t *api.FreezeTarget) *string { return &t.Model }},
	{"MCP server", func(t *api.FreezeTarget) *string { return &t.MCPServer }},
	{"task", func(t *api.FreezeTarget) *string { return &t.TaskID }},
	{"merchant", func(t *api.FreezeTarget) *string { return &t.MerchantID }},
}

func freezeKinds() []string {
	var kinds []string
	for _, field := range freezeFields {
		kinds = append(kinds, field.kind)
	}
	return kinds
}

// freezeFilter is one thing that a freeze names, such as the tool "search".
type freezeFilter struct{ Kind, Name string }

// freezeFilters returns what a freeze names, apart from its tenant. It is empty for a freeze of everything.
func freezeFilters(target api.FreezeTarget) []freezeFilter {
	var filters []freezeFilter
	for _, field := range freezeFields {
		if name := *field.of(&target); name != "" {
			filters = append(filters, freezeFilter{Kind: field.kind, Name: name})
		}
	}
	return filters
}

// readFreeze reads the form for a new freeze. A kind without a name is refused, and so is "everything" with a name,
// because either slip would otherwise stop more than was meant.
func readFreeze(form input) (api.FreezeRequest, error) {
	freeze := api.FreezeRequest{Reason: form.Posted("reason")}
	freeze.Tenant = strings.TrimSpace(form.Posted("in"))
	kind := form.Posted("kind")
	name := strings.TrimSpace(form.Posted("name"))
	at := slices.IndexFunc(freezeFields, func(field freezeField) bool { return field.kind == kind })
	switch {
	case at >= 0 && name != "":
		*freezeFields[at].of(&freeze.FreezeTarget) = name
	case kind == "all" && name == "":
		freeze.All = freeze.Tenant == "" // a target with only a tenant already freezes all of that tenant
	default:
		return api.FreezeRequest{}, api.CodeInvalid.Problemf("name what to freeze, or choose everything and leave the name empty")
	}
	return freeze, nil
}

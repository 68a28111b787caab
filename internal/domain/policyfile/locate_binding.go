package policyfile

import (
	"reflect"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// LocateBindings returns, for each binding that the policy needs, where the first entry that needs it is written.
func (f *File) LocateBindings() map[api.Binding]Position {
	positions := map[api.Binding]Position{}
	add := func(at fieldPath, part *policy.Document) {
		for _, binding := range part.Bindings() {
			if _, found := positions[binding]; !found {
				positions[binding] = f.Locate(string(at))
			}
		}
	}
	// Each entry is put in a document of its own, so that the rules for bindings stay in one place.
	shape := shapeOf(reflect.TypeFor[policy.Document]())
	for _, name := range shape.names {
		index := shape.fields[name].Index
		section := reflect.ValueOf(f.Document).Elem().FieldByIndex(index)
		if section.Kind() != reflect.Slice || name == "api_servers" {
			continue
		}
		for i := range section.Len() {
			part := &policy.Document{Roles: f.Document.Roles} // an identity provider's bindings depend on them
			reflect.ValueOf(part).Elem().FieldByIndex(index).Set(section.Slice(i, i+1))
			add(fieldPath(name).item(i), part)
		}
	}
	// An API's bindings depend on the tenants of its tools. The tools' own bindings have their positions by now.
	each("api_servers", f.Document.APIServers, func(at fieldPath, server *policy.APIServer) {
		add(at, &policy.Document{APIServers: []policy.APIServer{*server}, Tools: f.Document.Tools})
	})
	for _, rail := range f.Rails.Sections() {
		payees := map[string]fieldPath{}
		each(fieldPath(rail.PathOf("payees")), rail.Routes, func(at fieldPath, route *policy.Route) { payees[route.MerchantID] = at })
		for _, binding := range rail.Bindings() {
			at := fieldPath(rail.PathOf("credential")) // where a rail has none, this leads to the rail itself
			if binding.Use == api.UsePaidAt {
				at = payees[binding.Subject]
			}
			positions[binding] = f.Locate(string(at))
		}
	}
	return positions
}

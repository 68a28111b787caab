package api

import "encoding/json"

// Applied is the answer to a policy that was applied, or would be.
type Applied struct {
	// RegistryVersion is the version from which this policy holds; after a dry run, the current version.
	RegistryVersion uint64 `json:"registry_version"`
	DryRun          bool   `json:"dry_run"`
	// Changes is empty if this policy was already in force.
	Changes []Change `json:"changes"`
	// Bound and Unbound are the bindings that this policy adds and removes. Only the root key's does either.
	Bound   []Binding `json:"bound,omitempty"`
	Unbound []Binding `json:"unbound,omitempty"`
	// Warnings names what is risky, each with its place in the file.
	Warnings []string `json:"warnings"`
}

// Change is one entry of the policy that differs from the policy before.
type Change struct {
	// Action is added, changed or removed.
	Action  string `json:"action"`
	Section string `json:"section"`
	Name    string `json:"name,omitempty"`
	// Fields lists what differs in a changed entry.
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange is one field's value before and after. A side on which the field is not set is left out.
type FieldChange struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from,omitzero"`
	To    json.RawMessage `json:"to,omitzero"`
}

// Policy is a stored policy.
type Policy struct {
	// RegistryVersion is the version at which it was applied, or 0 if none has been.
	RegistryVersion uint64 `json:"registry_version"`
	// Policy is the file as JSON, without its comments. It can be applied as it is.
	Policy json.RawMessage `json:"policy"`
	// Bindings are those in force. They are left out when a version was asked for.
	Bindings []Binding `json:"bindings,omitempty"`
}

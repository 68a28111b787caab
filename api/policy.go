package api

import "encoding/json"

// Applied is the result of applying a policy, or of a dry run.
type Applied struct {
	// RegistryVersion is the version at which the policy took effect. After a dry run, it is the current version.
	RegistryVersion uint64 `json:"registry_version"`
	DryRun          bool   `json:"dry_run"`
	// Changes is empty if this policy was already in force.
	Changes []Change `json:"changes"`
	// Bound and Unbound are the bindings that the policy adds and removes. They are empty unless the root key applied
	// it.
	Bound   []Binding `json:"bound,omitempty"`
	Unbound []Binding `json:"unbound,omitempty"`
	// ObserveChanges lists the entries under observe that the policy starts, ends or gives another end.
	ObserveChanges []ObserveChange `json:"observe_changes,omitempty"`
	// Warnings lists risky settings, each with its place in the file.
	Warnings []string `json:"warnings"`
}

// PolicyFile is one of the files that make up a policy.
type PolicyFile struct {
	// Name is what errors and warnings call the file, such as its path.
	Name string `json:"name"`
	// Content is the file as it was saved, in YAML or JSON.
	Content []byte `json:"content"`
}

// Change is one entry of a policy that differs from the previous policy.
type Change struct {
	// Action is added, changed or removed.
	Action  string `json:"action"`
	Section string `json:"section"`
	Name    string `json:"name,omitempty"`
	// Fields lists what differs in a changed entry.
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange gives one field's value before and after a change. From or To is left out if the field was not set on
// that side.
type FieldChange struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from,omitzero"`
	To    json.RawMessage `json:"to,omitzero"`
}

// Policy is a stored policy.
type Policy struct {
	// RegistryVersion is the version at which the policy was applied, or 0 if no policy has been applied.
	RegistryVersion uint64 `json:"registry_version"`
	// Policy is the policy file as JSON, without its comments. It can be applied again unchanged.
	Policy json.RawMessage `json:"policy"`
	// Bindings are the bindings in force. They are left out if the request asked for a particular version.
	Bindings []Binding `json:"bindings,omitempty"`
}

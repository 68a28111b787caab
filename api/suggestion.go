package api

import (
	"encoding/json"
	"time"
)

// DefaultSuggestionSpan is how far back a suggestion looks, unless it is given a start.
const DefaultSuggestionSpan = 7 * 24 * time.Hour

// Suggestion is a policy together with the least that the calls of a period need.
type Suggestion struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Tenant is empty if the suggestion is for every tenant.
	Tenant string `json:"tenant,omitempty"`
	// Calls counts the tool and model calls that were allowed in the period. If it is 0, there are no edits.
	Calls int64 `json:"calls"`
	// Refused counts those of them that the suggested policy would refuse, or might. Review says why.
	Refused int64 `json:"refused"`
	// NeedApproval counts those that would wait for a person, apart from any that a limit or after_calls would hold.
	NeedApproval int64 `json:"need_approval"`
	// Edits lead from the given policy to Policy.
	Edits []PolicyEdit `json:"edits"`
	// Review lists what a person must look at before the policy is applied.
	Review []ReviewItem `json:"review"`
	// UnusedKeys has the ids of the first active keys of agents that made no call, and UnusedKeyCount counts them all.
	UnusedKeys     []string `json:"unused_keys"`
	UnusedKeyCount int64    `json:"unused_key_count"`
	// Policy is the suggested policy, which can be applied as it is.
	Policy json.RawMessage `json:"policy"`
}

// EditAction is the kind of a PolicyEdit.
type EditAction string

// The kinds of PolicyEdit.
const (
	// EditAdd adds Value to the section as a new entry.
	EditAdd EditAction = "add"
	// EditAppend adds Value to the list that the entry has in Field.
	EditAppend EditAction = "append"
	// EditReplace puts Value in place of the item at Index of the list that the entry has in Field.
	EditReplace EditAction = "replace"
	// EditRemove removes the entry.
	EditRemove EditAction = "remove"
	// EditComment changes no rule. Its comment says which scopes and keys of a role went unused.
	EditComment EditAction = "comment"
)

// PolicyEdit is one change to an entry of a policy.
type PolicyEdit struct {
	Action EditAction `json:"action"`
	// Section is a list of the policy, such as tools, and Name is the id of an entry in it. An entry under observe is
	// named "tenant" or "tenant/role".
	Section string          `json:"section"`
	Name    string          `json:"name"`
	Field   string          `json:"field,omitempty"`
	Value   json.RawMessage `json:"value,omitzero"`
	// Index is set for the action replace, and counts from 0.
	Index *int `json:"index,omitzero"`
	// Comment gives the evidence, in one line.
	Comment string `json:"comment,omitempty"`
}

// ReviewItem is something in a Suggestion that a person must check or decide.
type ReviewItem struct {
	// Subject is the tool, model, role or limit that the item is about. An agent may have chosen it.
	Subject string `json:"subject"`
	Message string `json:"message"`
	// Refused counts the calls that ran, and that the suggested policy would refuse for this reason, or might.
	Refused int64 `json:"refused,omitzero"`
	// Reason is the reason of that refusal, if it is certain.
	Reason Reason `json:"reason,omitempty"`
}

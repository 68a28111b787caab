// Package payloads stores what must not go into the permanent log: arguments, summaries, comments and notes. Entries
// are encrypted, expire, and can be erased. A service puts an entry here and records only its reference in an event.
//
// A Vault is one JetStream stream of encrypted entries. A Store combines two vaults, one for entries and one for the
// keys that seal them. A third vault holds the private signing keys.
package payloads

import (
	"encoding/json"
	"errors"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// MaxBytes limits an entry. It leaves room for a request with very many short arguments, each stored with its digest.
const MaxBytes = 16 << 20

// ErrGone means that an entry's lifetime is over, that it was deleted, or that its key file was lost.
var ErrGone = errors.New("the payload is no longer kept")

// Kind says what an entry is.
type Kind string

// The kinds of entry.
const (
	// Arguments are the arguments of a call that is waiting. LoggedArguments is what the tool's logging setting keeps
	// of them.
	Arguments       Kind = "arguments"
	LoggedArguments Kind = "logged_arguments"
	Summary         Kind = "summary"
	// Comment is an approver's comment or question, or the agent's answer.
	Comment      Kind = "comment"
	CallNotes    Kind = "call_notes"
	FreezeReason Kind = "freeze_reason"
	// CostReason is why an operator has corrected or confirmed a call's cost.
	CostReason Kind = "cost_reason"
	// Remittance is a transfer's text, and Resolution an operator's note on an exception.
	Remittance Kind = "remittance"
	Resolution Kind = "resolution"
	// PurchaseMemo is a Memo. Its owner's id is the purchase's call id.
	PurchaseMemo Kind = "purchase_memo"
	// RecordDetails has the payees and the bank's texts of settlement records that raised exceptions.
	RecordDetails Kind = "record_details"
	SigningKey    Kind = "signing_key"
	sealingKey    Kind = "sealing_key"
	// ConnectionTokens are a person's tokens for an MCP server. They are Rotating.
	ConnectionTokens Kind = "connection_tokens"
	rotatingKey      Kind = "rotating_key"
)

// Memo is the content of a PurchaseMemo entry, as JSON.
type Memo = payment.Memo

// Notes is the content of a CallNotes entry, as JSON.
type Notes struct {
	Error       string `json:"error,omitempty"`
	RollbackRef string `json:"rollback_ref,omitempty"`
	// Restricted notes can be read only with the scope admin:payloads.
	Restricted bool `json:"restricted,omitzero"`
}

// Logged is the content of a LoggedArguments entry, as JSON. Whole has all the arguments, and Redacted has them with
// sensitive values hidden. A form that is not kept is nil.
type Logged struct {
	Whole    map[string]json.RawMessage `json:"whole,omitzero"`
	Redacted map[string]json.RawMessage `json:"redacted,omitzero"`
	// A key with only admin:audit may read Redacted. It may also read Whole if WholeForAuditors is set, and neither if
	// Restricted is set.
	WholeForAuditors bool `json:"whole_for_auditors,omitzero"`
	Restricted       bool `json:"restricted,omitzero"`
}

// ShowsWhole reports whether a key with admin:audit, admin:payloads or both may read all the arguments.
func (l *Logged) ShowsWhole(audits, readsPayloads bool) bool {
	return l.Whole != nil && (readsPayloads || (audits && l.WholeForAuditors && !l.Restricted))
}

// Owner says what an entry belongs to. It is stored unencrypted, so that an erasure can find the entry, and is
// authenticated with the content.
type Owner struct {
	Kind Kind `json:"kind"`
	// ID is the id of the call, freeze, exception, key or connection.
	ID     string `json:"id"`
	Tenant string `json:"tenant,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	User   string `json:"user,omitempty"`
}

// OwnerOf is the owner of an entry about a call.
func OwnerOf(kind Kind, call *events.Call) Owner {
	return Owner{Kind: kind, ID: call.CallID, Tenant: call.Tenant, RunID: call.RunID, User: call.User}
}

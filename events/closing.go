package events

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/api"
)

// StatementFormat is the value of Format in the statement files that this package writes and reads.
const StatementFormat = "remit statement 1"

// Statement says what a closed month has cost.
type Statement struct {
	// Month is a calendar month in UTC, such as 2026-12.
	Month string `json:"month"`
	// Tenant is empty for a closing of every tenant.
	Tenant string `json:"tenant,omitempty"`
	// TenantsLeftOut counts the tenants that a closing of every tenant does not cover, because they had closed the
	// month by themselves.
	TenantsLeftOut int       `json:"tenants_left_out,omitzero"`
	By             Actor     `json:"by"`
	ClosedAt       time.Time `json:"closed_at"`
	// LogPosition is the last position of the log that counts in the month, and LogRoot is the Merkle root of the log up
	// to there, in base64.
	LogPosition uint64 `json:"log_position"`
	LogRoot     string `json:"log_root"`
	// RegistryVersion identifies the policy that gave the journal its accounts and cost centres.
	RegistryVersion uint64             `json:"registry_version"`
	Totals          []api.ClosingTotal `json:"totals"`
	Open            []api.OpenItems    `json:"open"`
	// JournalSHA256 is the hash of the journal's file, in hexadecimal.
	JournalSHA256 string `json:"journal_sha256"`
}

// MonthClosed locks a month, and every earlier one. A change to their costs that comes after the statement's
// LogPosition counts in the next open month.
type MonthClosed struct {
	Statement
	// Note is a signed note with the statement's hash, and VerifierKey is the log's key that has signed it.
	Note        string `json:"note"`
	VerifierKey string `json:"verifier_key"`
}

// JournalChunk is a part of a journal's file. The parts come just before the remit.month.closed event that has the
// file's hash, and mean nothing without it.
type JournalChunk struct {
	Month  string `json:"month"`
	Tenant string `json:"tenant,omitempty"`
	// Index counts the parts from 0.
	Index int    `json:"index"`
	Text  string `json:"text"`
}

// Type returns "remit.month.closed.v1".
func (*MonthClosed) Type() string { return "remit.month.closed.v1" }

// Type returns "remit.month.journal_chunk.v1".
func (*JournalChunk) Type() string { return "remit.month.journal_chunk.v1" }

// Sign returns the event that closes the statement's month. verifierKey is the public half of signer.
func (s *Statement) Sign(signer note.Signer, verifierKey string) (*MonthClosed, error) {
	text, err := s.noteText()
	if err != nil {
		return nil, err
	}
	signed, err := note.Sign(&note.Note{Text: text}, signer)
	return &MonthClosed{Statement: *s, Note: string(signed), VerifierKey: verifierKey}, err
}

// noteText returns the text that is signed. It has the hash of the statement's canonical JSON (RFC 8785). It cannot be
// mistaken for a checkpoint, because its second line is not a number.
func (s *Statement) noteText() (string, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return "", err
	}
	canonical := jsontext.Value(encoded)
	if err := canonical.Canonicalize(); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s\nsha256 %x\n", StatementFormat, sha256.Sum256(canonical)), nil
}

// HashJournal returns the JournalSHA256 of a journal's file.
func HashJournal(journal []byte) string { return fmt.Sprintf("%x", sha256.Sum256(journal)) }

// SignedStatement is a self-contained file of a closed month's statement, which anyone can verify offline.
type SignedStatement struct {
	Format    string    `json:"format"`
	Statement Statement `json:"statement"`
	// Note is a signed note with the statement's hash.
	Note string `json:"note"`
	// VerifierKey is the public key that the file claims to be signed with.
	VerifierKey string `json:"verifier_key"`
	// Handovers links the log's earlier keys to VerifierKey, for a reader who trusts one of the earlier keys.
	Handovers Handovers `json:"handovers,omitempty"`
}

// File returns the statement's file. It takes from the log's handovers only those up to the statement's key, so the
// file stays the same when that key is replaced.
func (c *MonthClosed) File(handovers Handovers) SignedStatement {
	file := SignedStatement{Format: StatementFormat, Statement: c.Statement, Note: c.Note, VerifierKey: c.VerifierKey}
	for i, handover := range handovers {
		if handover.VerifierKey == c.VerifierKey {
			file.Handovers = handovers[:i+1]
		}
	}
	return file
}

// Verify checks that the statement is signed by trustedKey, or by a key to which trustedKey handed over the log.
// Otherwise the error wraps [ErrOtherKey]. To check a journal too, compare its [HashJournal] with the statement's.
//
// If trustedKey is empty, Verify uses the key in the file. That shows only that the file is consistent, so the caller
// must then decide whether to trust VerifierKey.
func (f *SignedStatement) Verify(trustedKey string) error {
	key, err := note.NewVerifier(f.VerifierKey)
	switch {
	case f.Format != StatementFormat || err != nil:
		return errors.New("it is not a month's statement, in a format that this version of Remit reads")
	case trustedKey != "" && !f.Handovers.Leads(trustedKey, f.VerifierKey):
		return fmt.Errorf("%w, so it is a forgery, from another Remit, or from before that key was in use", ErrOtherKey)
	}
	want, err := f.Statement.noteText()
	if text, signed := openNote(f.Note, key); err != nil || !signed || text != want {
		return errors.New("its content is not what was signed")
	}
	return nil
}

package api

import "encoding/json"

// The types of the CloudEvents that agents send and receive over NATS.
const (
	TypeIntent     = "remit.intent.v1"     // data is an Intent
	TypeCompletion = "remit.completion.v1" // data is a Completion
	TypeAnswer     = "remit.answer.v1"     // data is an Answer
	TypeAnswered   = "remit.answered.v1"   // data is an Answered
	TypeDecision   = "remit.decision.v1"   // data is a Decision
	TypeReceipt    = "remit.receipt.v1"    // data is a Receipt
	TypeReady      = "remit.ready.v1"      // data is a Ready
	TypeProblem    = "remit.problem.v1"    // data is a Problem
)

// Ready says that a pending intent is worth publishing again.
type Ready struct {
	IntentID string `json:"intent_id"`
}

// IntentsSubject is the one subject that a key can publish to.
func IntentsSubject(keyID string) string { return "remit.intents." + keyID }

// DecisionsSubject is where a key's answers arrive. It can subscribe to this subject and those below it.
func DecisionsSubject(keyID string) string { return "remit.decisions." + keyID }

// CloudEvent is a structured CloudEvent 1.0. Other attributes may be sent, and are ignored.
type CloudEvent struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	// CausationID is, on an answer, the id of the event that it answers.
	CausationID string          `json:"causationid,omitempty"`
	Traceparent string          `json:"traceparent,omitempty"`
	Data        json.RawMessage `json:"data"`
}

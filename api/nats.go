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

// Ready tells an agent on NATS to publish a pending intent again, because its wait has ended.
type Ready struct {
	IntentID string `json:"intent_id"`
}

// IntentsSubject returns the only NATS subject that a key may publish to.
func IntentsSubject(keyID string) string { return "remit.intents." + keyID }

// DecisionsSubject returns the NATS subject on which a key's responses arrive. The key may subscribe to this subject
// and those below it.
func DecisionsSubject(keyID string) string { return "remit.decisions." + keyID }

// CloudEvent is the envelope of every message between an agent and Remit over NATS: a CloudEvent 1.0 in structured JSON
// mode. Other attributes may be sent, and are ignored.
type CloudEvent struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	// CausationID is set on a response, to the id of the event that it answers.
	CausationID string `json:"causationid,omitempty"`
	// Traceparent is a W3C trace context.
	Traceparent string          `json:"traceparent,omitempty"`
	Data        json.RawMessage `json:"data"`
}

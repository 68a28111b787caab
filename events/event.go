// Package events defines Remit's log: the events, the commits that hold them, and the proof that none was altered.
// It does no I/O, so an auditor can check an export with this package alone.
package events

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	quickjson "github.com/goccy/go-json/v2"
)

// Service is one of the log's writers.
type Service string

// The services that write to the log.
const (
	Registry      Service = "registry"
	Authorization Service = "authorization"
	Ledger        Service = "budget-ledger"
	Approval      Service = "approval"
	Audit         Service = "audit"

	Issuer         Service = "spend-issuer"
	Reconciliation Service = "reconciliation"
)

// Services lists them.
func Services() []Service {
	return []Service{Audit, Registry, Ledger, Authorization, Approval, Reconciliation, Issuer}
}

// Subject is the NATS subject that the service alone writes to. Its last token is kept for partitions.
func (s Service) Subject() string { return "remit.log." + string(s) + ".0" }

// Event is something that happened, at a time of the log's clock.
type Event struct {
	// ID is set once the event is in a commit.
	ID   string
	Time time.Time
	Data Data
}

// Data is what an event says: a pointer to one of this package's event types. It is never changed once it is made.
// A type may gain optional fields; any other change makes a new version.
type Data interface {
	// Type is the CloudEvents type, which ends in its version.
	Type() string
}

// Name is an event's type as policies and views spell it, such as freeze.set.
func Name(data Data) string {
	name := strings.TrimPrefix(data.Type(), "remit.")
	return name[:strings.LastIndexByte(name, '.')]
}

// Types returns an empty value of each type of event.
func Types() []Data {
	return []Data{
		new(PolicyChunk), new(PolicyApplied), new(KeyCreated), new(KeyRevoked), new(FreezeSet), new(FreezeLifted),
		new(LogRecovered), new(KeyConfirmed),
		new(IntentCleared), new(IntentDenied), new(IntentKept), new(IntentClaimed), new(IntentDismissed), new(SigningKeyCreated), new(SigningKeyRetired),
		new(BudgetReserved), new(BudgetRefused), new(BudgetSettled), new(BudgetExpired), new(RunClosed),
		new(BudgetDeferred), new(BudgetReady), new(BudgetLapsed), new(BudgetExtended), new(LimitWarned),
		new(ApprovalVoted), new(ApprovalBypassed), new(ApprovalEdited), new(ApprovalAsked), new(ApprovalAnswered),
		new(ApprovalRefused), new(ApprovalRead), new(ApprovalEnded), new(ApprovalShown),
		new(CheckpointSigned), new(CheckpointKeyReplaced), new(WebhookDelivered), new(DeliveryFailed), new(PayloadsRead), new(PayloadsErased),
		new(TaskOpened), new(TaskClosed), new(TaskForgotten),
		new(TokenIssued), new(TokenShared), new(TokenUsed), new(TokenRefused), new(TokenRevoked), new(TokenClosed), new(UseEnded),
		new(CardCreated), new(CardRetired), new(CardCancelled), new(TransfersExported), new(RailReported), new(RailPolled),
		new(SettlementRecorded), new(SettlementRepeated), new(ExceptionRaised), new(ExceptionResolved),
	}
}

var goTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, data := range Types() {
		types[data.Type()] = reflect.TypeOf(data).Elem()
	}
	return types
}()

// cloudEvent is an event as it is stored.
type cloudEvent struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	Data        Data      `json:"data"`
}

// newEnvelope returns one that each of a writer's events can be encoded in, in turn.
func newEnvelope(writer Service) *cloudEvent {
	return &cloudEvent{SpecVersion: "1.0", Source: "remit/" + string(writer)}
}

// encodeEvent writes what package json would, in a third of the time. Reading, which meets bytes from anywhere, is left to that.
func encodeEvent(to io.Writer, envelope *cloudEvent, event Event) error {
	envelope.ID, envelope.Type, envelope.Time, envelope.Data = event.ID, event.Data.Type(), event.Time, event.Data
	return quickjson.MarshalWrite(to, envelope)
}

// envelopeParts stand between an event's id, source, type, time and data, as encodeEvent writes them.
var envelopeParts = [...][]byte{[]byte(`{"specversion":"1.0","id":"`), []byte(`","source":"`), []byte(`","type":"`), []byte(`","time":"`), []byte(`","data":`)}

// cutEnvelope takes a stored event apart without decoding its envelope, which would read the data twice. None of the texts has an escape.
func cutEnvelope(stored []byte) (id, name, moment, data []byte, ok bool) {
	var texts [len(envelopeParts) - 1][]byte
	data, ok = bytes.CutPrefix(stored, envelopeParts[0])
	for i := 0; i < len(texts) && ok; i++ {
		texts[i] = data[:max(bytes.IndexByte(data, '"'), 0)]
		data, ok = bytes.CutPrefix(data[len(texts[i]):], envelopeParts[i+1])
	}
	if !ok || bytes.IndexByte(stored[:len(stored)-len(data)], '\\') >= 0 {
		return nil, nil, nil, nil, false
	}
	data, ok = bytes.CutSuffix(data, []byte("}"))
	return texts[0], texts[2], texts[3], data, ok
}

func decodeEvent(stored []byte) (event Event, err error) {
	id, name, moment, data, ok := cutEnvelope(stored)
	if !ok || event.Time.UnmarshalText(moment) != nil {
		return Event{}, errors.New("an event's envelope is not as Remit writes it")
	}
	goType, known := goTypes[string(name)]
	if !known {
		return Event{}, fmt.Errorf("the event type %q is unknown to this version of Remit; use the version that wrote it, or a later one", name)
	}
	event.ID = string(id)
	event.Data, _ = reflect.TypeAssert[Data](reflect.New(goType))
	if err := json.Unmarshal(data, event.Data, skipDuplicateCheck); err != nil {
		return Event{}, fmt.Errorf("event %s: %w", id, err)
	}
	return event, nil
}

// Package events defines Remit's log: the events, the commits that hold them, and the proof that none was altered.
// It does no I/O, so an auditor can check an export with this package alone.
package events

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
		new(IntentCleared), new(IntentDenied), new(IntentKept), new(IntentClaimed), new(IntentDismissed), new(SigningKeyCreated),
		new(BudgetReserved), new(BudgetRefused), new(BudgetSettled), new(BudgetExpired), new(RunClosed),
		new(BudgetDeferred), new(BudgetReady), new(BudgetLapsed), new(BudgetExtended), new(LimitWarned),
		new(ApprovalVoted), new(ApprovalBypassed), new(ApprovalEdited), new(ApprovalAsked), new(ApprovalAnswered),
		new(ApprovalRefused), new(ApprovalRead), new(ApprovalEnded), new(ApprovalShown),
		new(CheckpointSigned), new(WebhookDelivered), new(DeliveryFailed), new(PayloadsRead), new(PayloadsErased),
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
type cloudEvent[T any] struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	Data        T         `json:"data"`
}

// newEnvelope returns one that each of a writer's events can be encoded in, in turn.
func newEnvelope(writer Service) *cloudEvent[Data] {
	return &cloudEvent[Data]{SpecVersion: "1.0", Source: "remit/" + string(writer)}
}

func encodeEvent(to io.Writer, envelope *cloudEvent[Data], event Event) error {
	envelope.ID, envelope.Type, envelope.Time, envelope.Data = event.ID, event.Data.Type(), event.Time, event.Data
	return json.MarshalWrite(to, envelope)
}

func decodeEvent(stored []byte) (Event, error) {
	var envelope cloudEvent[typedData]
	envelope.Data.name = &envelope.Type
	if err := json.Unmarshal(stored, &envelope, skipDuplicateCheck); err != nil {
		return Event{}, err
	}
	if envelope.Data.value == nil {
		return Event{}, fmt.Errorf("event %q has no data", envelope.ID)
	}
	return Event{ID: envelope.ID, Time: envelope.Time, Data: envelope.Data.value}, nil
}

// typedData decodes an event's data in the same pass as its envelope, whose type is stored before it.
type typedData struct {
	name  *string
	value Data
}

func (d *typedData) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	goType, known := goTypes[*d.name]
	if !known {
		return fmt.Errorf("the event type %q is unknown to this version of Remit; use the version that wrote it, or a later one", *d.name)
	}
	d.value, _ = reflect.TypeAssert[Data](reflect.New(goType))
	return json.UnmarshalDecode(decoder, d.value)
}

// Package events defines Remit's log: the events, the commits that hold them, and the proof that none was altered.
// It does no I/O, so an auditor can check an export with this package alone.
package events

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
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
	// Moved is how far corrections of the clock have moved Time from the one that is stored. See Commit.Moved.
	Moved time.Duration
	Data  Data

	// encoded is Data as it will be stored, from NewEvent until the event is in a commit.
	encoded []byte
}

// ErrTooLarge is the error for an event that no commit can hold.
var ErrTooLarge = fmt.Errorf("an event takes at most %d bytes", MaxDataBytes)

// NewEvent returns an event that a commit can hold, or says why none can. The data is encoded here, and not again by NewCommit.
func NewEvent(at time.Time, data Data) (Event, error) {
	encoded, err := json.Marshal(data)
	if err != nil {
		return Event{}, fmt.Errorf("encode %s: %w", data.Type(), err)
	} else if len(encoded) > MaxDataBytes {
		return Event{}, ErrTooLarge
	}
	return Event{Time: at, Data: data, encoded: encoded}, nil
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
		new(PolicyChunk), new(PolicyApplied), new(KeyCreated), new(KeyRevoked), new(KeySignedOut), new(FreezeSet), new(FreezeLifted),
		new(LogRecovered), new(KeyConfirmed),
		new(IntentCleared), new(IntentDenied), new(IntentKept), new(IntentClaimed), new(IntentDismissed), new(SigningKeyCreated), new(SigningKeyRetired),
		new(BudgetReserved), new(BudgetRefused), new(BudgetSettled), new(BudgetExpired), new(RunClosed),
		new(BudgetDeferred), new(BudgetReady), new(BudgetLapsed), new(BudgetExtended), new(LimitWarned), new(CostDisputed), new(CostCorrected),
		new(ApprovalVoted), new(ApprovalVoteVoided), new(ApprovalBypassed), new(ApprovalEdited), new(ApprovalAsked), new(ApprovalAnswered),
		new(ApprovalRefused), new(ApprovalRead), new(ApprovalEnded), new(ApprovalShown),
		new(CheckpointSigned), new(CheckpointKeyReplaced), new(WebhookDelivered), new(DeliveryFailed), new(PayloadsRead), new(PayloadsErased),
		new(TaskOpened), new(TaskClosed), new(TaskForgotten),
		new(TokenIssued), new(TokenShared), new(TokenUsed), new(TokenRefused), new(TokenRevoked), new(TokenClosed), new(UseEnded),
		new(CardCreated), new(CardRetired), new(CardCancelled), new(TransfersExported), new(RailReported), new(RailPolled),
		new(SettlementRecorded), new(SettlementRepeated), new(ExceptionRaised), new(ExceptionResolved),
		new(ClockCorrected),
	}
}

var goTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, data := range Types() {
		types[data.Type()] = reflect.TypeOf(data).Elem()
	}
	return types
}()

// envelopeParts stand between an event's id, source, type, time and data, which make it a CloudEvent.
var envelopeParts = [...][]byte{[]byte(`{"specversion":"1.0","id":"`), []byte(`","source":"`), []byte(`","type":"`), []byte(`","time":"`), []byte(`","data":`)}

// appendEvent appends an event as it is stored.
func appendEvent(to []byte, source string, event Event) (_ []byte, err error) {
	if event.encoded == nil {
		checked, err := NewEvent(event.Time, event.Data)
		if err != nil {
			return nil, err
		}
		event.encoded = checked.encoded
	}
	for i, text := range [...]string{event.ID, source, event.Data.Type(), ""} {
		to = append(append(to, envelopeParts[i]...), text...)
	}
	if to, err = event.Time.AppendText(to); err != nil {
		return nil, err
	}
	to = append(to, envelopeParts[len(envelopeParts)-1]...)
	return append(append(to, event.encoded...), '}'), nil
}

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

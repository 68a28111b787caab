package events

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Service is the name of a Remit service that writes to the log.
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

// Services returns every service that writes to the log.
func Services() []Service {
	return []Service{Audit, Registry, Ledger, Authorization, Approval, Reconciliation, Issuer}
}

// Subject returns the NATS subject that only this service writes to. The subject's last token is reserved for
// partitions.
func (s Service) Subject() string { return "remit.log." + string(s) + ".0" }

// Event is one recorded fact, such as a decision or a payment.
type Event struct {
	// ID is set once the event is in a commit.
	ID string
	// Time is when the event happened, by the log's clock.
	Time time.Time
	// Moved is how far clock corrections have shifted Time from the stored time. See Commit.Moved.
	Moved time.Duration
	// Data is the content of the event. Use a type switch to read it.
	Data Data

	// encoded caches the JSON of Data, from NewEvent until the event is in a commit.
	encoded []byte
}

// ErrTooLarge is the error of [NewEvent] for data that is larger than [MaxDataBytes].
var ErrTooLarge = fmt.Errorf("an event takes at most %d bytes", MaxDataBytes)

// NewEvent returns an event that is certain to fit in a commit. It fails if the data cannot be encoded or is too large.
// The data is encoded here, and [NewCommit] reuses the result.
func NewEvent(at time.Time, data Data) (Event, error) {
	encoded, err := json.Marshal(data)
	if err != nil {
		return Event{}, fmt.Errorf("encode %s: %w", data.Type(), err)
	}
	if len(encoded) > MaxDataBytes {
		return Event{}, ErrTooLarge
	}
	return Event{Time: at, Data: data, encoded: encoded}, nil
}

// Data is the content of an event: a pointer to one of the types that [Types] lists. It must not be modified after it
// is created. A type may gain optional fields. Any other change creates a new version of the type.
type Data interface {
	// Type returns the CloudEvents type, which ends in its version, such as remit.freeze.set.v1.
	Type() string
}

// Name returns an event's type without its prefix and version, such as freeze.set. Policies and ClickHouse views use
// this form.
func Name(data Data) string {
	name := strings.TrimPrefix(data.Type(), "remit.")
	return name[:strings.LastIndexByte(name, '.')]
}

// Types returns a new zero value of every type of event.
func Types() []Data {
	return []Data{
		new(PolicyChunk), new(PolicyApplied), new(KeyCreated), new(KeyRenewed), new(KeyRevoked), new(KeyClaimed),
		new(KeySignedOut), new(FreezeSet), new(FreezeLifted), new(LogRecovered), new(KeyConfirmed),
		new(SessionOpened), new(SessionClaimed), new(SessionRefreshed), new(SessionEnded),
		new(ObserveEnding), new(ObserveEnded), new(UserRevoked), new(KeysForgotten),
		new(ConnectionOpened), new(ConnectionClaimed), new(ConnectionRefreshed), new(ConnectionClosed), new(ConnectionDestroyed),
		new(IntentCleared), new(IntentDenied), new(IntentKept), new(IntentClaimed), new(IntentDismissed),
		new(SigningKeyCreated), new(SigningKeyRetired),
		new(BudgetReserved), new(BudgetRefused), new(BudgetSettled), new(BudgetExpired), new(RunClosed),
		new(BudgetDeferred), new(BudgetReady), new(BudgetLapsed), new(BudgetExtended),
		new(LimitWarned), new(CostDisputed), new(CostCorrected),
		new(ApprovalVoted), new(ApprovalVoteVoided), new(ApprovalBypassed),
		new(ApprovalEdited), new(ApprovalAsked), new(ApprovalAnswered),
		new(ApprovalRefused), new(ApprovalRead), new(ApprovalEnded), new(ApprovalShown),
		new(StandingOpened), new(StandingEnded), new(ApprovalStandingWithdrawn),
		new(CheckpointSigned), new(CheckpointKeyReplaced),
		new(WebhookDelivered), new(DeliveryFailed), new(PayloadsRead), new(PayloadsErased),
		new(JournalChunk), new(MonthClosed),
		new(TaskOpened), new(TaskClosed), new(TaskForgotten), new(TaskToppedUp), new(TaskExtended), new(TaskTokenForgotten),
		new(TaskOverspent),
		new(TokenIssued), new(TokenShared), new(TokenUsed), new(TokenRefused), new(TokenRevoked), new(TokenClosed), new(UseEnded),
		new(CardCreated), new(CardRetired), new(CardCancelled), new(TransfersExported), new(RailReported), new(RailPolled),
		new(SettlementRecorded), new(SettlementRepeated), new(SettlementWithdrawn), new(ExceptionRaised), new(ExceptionResolved),
		new(ClockCorrected),
	}
}

// goTypes maps each CloudEvents type to the struct type of its data.
var goTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, data := range Types() {
		types[data.Type()] = reflect.TypeOf(data).Elem()
	}
	return types
}()

// Package channel is the boundary between the approval service and the places, such as Slack, where people see
// approvals and act on them. The service calls a [Channel] to show a [Card], and the channel calls [Approvals] when a
// person acts. A channel decides nothing: it formats cards, authenticates requests and passes actions on.
//
// To add a channel:
//
//  1. Write a package beside internal/slack that has a [Binding] and a [Channel].
//  2. Add the fields that its Binding reads: an address in policy.ApprovalPolicy, and an account id in both
//     policy.Approver and events.Person.
//  3. Add one line to the list in channels.go, and its settings to approval.Settings, which internal/app fills in.
//  4. If it receives webhooks, declare a command in internal/transport/commands and a route in the gateway that
//     forwards to that command.
//  5. Give the contract test in channels_test.go a fake of the channel's server. The test fails until it has one.
package channel

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// Binding says how the policy and the log refer to a channel. The service's rules call its functions during a replay
// too, so they must be pure.
type Binding struct {
	// Name is the prefix of a delivery's destination in the log, as in "slack:C012AB3CD". It must never change.
	Name string
	// Title is the channel's name in messages for people.
	Title string
	// Address returns where an approval policy wants its cards posted, or "" if it does not use this channel.
	Address func(*policy.ApprovalPolicy) string
	// Account returns the id of the account in this channel that a person acted with, or "" if they acted elsewhere.
	Account func(events.Person) string
	// User returns the approver whom the policy lists with an account id, or "" if it lists nobody.
	User func(p *policy.Policy, account string) string
}

// Channel shows cards to people and receives their actions. It is used only by the active instance of the service,
// and must be safe for concurrent use.
//
// When Post or Update fails, the service retries with backoff, unless the error is wrapped in outbox.Permanent. After a
// [RateLimitError] it waits first. The text of the last error may be written to the log, which cannot be erased, so it
// must not quote the card or free text from the channel's server.
type Channel interface {
	// Post shows a new card at an address from [Binding.Address], and returns where the card is.
	Post(ctx context.Context, address string, card *Card) (Location, error)
	// Update replaces a card that Post has shown. It may be called more than once with the same card.
	Update(ctx context.Context, at Location, card *Card) error
	// Routes returns the commands by which the gateway forwards the channel's webhooks. The gateway checks nothing, so
	// each handler must authenticate its request, and refuse it with api.CodeUnauthorized otherwise.
	Routes() []bus.Route
	// Listen receives actions over a connection that Remit opens, until the context ends. It returns nil at once if the
	// channel has no such connection. An error stops the whole service, so an outage of the channel must not cause one.
	Listen(ctx context.Context) error
}

// Location identifies a posted card in the channel's own terms. It is stored in the log.
type Location struct {
	// Conversation is the id of the place that holds the card. If it is empty, the service uses the address.
	Conversation string
	// MessageID identifies the card within the conversation. It is required.
	MessageID string
}

// RateLimitError reports that the channel's server has asked for a pause.
type RateLimitError struct {
	Message    string
	RetryAfter time.Duration
}

func (e *RateLimitError) Error() string { return e.Message }

// Approvals is the approval service as a channel sees it. Each method applies the same rules as the API, and returns
// once the result is durable. The text of every error is written for the person who acted, and should be shown to
// them alone. The exception is [ErrReplayed].
type Approvals interface {
	// Approve casts a vote for the arguments that the card showed.
	Approve(context.Context, Action) error
	// Deny casts a vote against the call, which ends the approval.
	Deny(context.Context, Action) error

	// BeginEdit returns the editable arguments in full, and records that the person has read them.
	BeginEdit(context.Context, Action) (EditForm, error)
	// SubmitEdit changes arguments to the text that was typed for them, by name, and approves the edited call.
	SubmitEdit(ctx context.Context, action Action, typed map[string]string) error

	// BeginStanding returns the widest terms on which the person could approve further calls.
	BeginStanding(context.Context, Action) (StandingForm, error)
	// SubmitStanding casts a vote for the call, and for further calls on these terms.
	SubmitStanding(ctx context.Context, action Action, terms api.StandingTerms) error
	// WithdrawStanding ends the standing approval that the card's approval has granted.
	WithdrawStanding(context.Context, Action) error

	// BeginQuestion checks that the person could ask a question now, so that they do not type one in vain.
	BeginQuestion(context.Context, Action) error
	// SubmitQuestion puts a question to the agent.
	SubmitQuestion(ctx context.Context, action Action, text string) error
}

// ErrReplayed reports that an action's interaction has been handled before. A channel acknowledges it silently.
var ErrReplayed = errors.New("this interaction has already been handled")

// Action says who acted on which card. A channel makes one only from a request that it has authenticated.
type Action struct {
	// Handle is the [Card.Handle] of the card that the person saw.
	Handle string
	// By has the person's account id and an InteractionID, and nothing else. The InteractionID must be the same when a
	// request is delivered twice, and different for each new action.
	By events.Person
}

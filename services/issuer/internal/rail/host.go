package rail

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Settings is what operators can tune.
type Settings struct {
	// RefusalsPerSecond is the rate at which one key's refused uses are recorded, once its burst is spent.
	RefusalsPerSecond int
	// NotesLifetime is how long the remittance text of a transfer is kept.
	NotesLifetime time.Duration
	// DeliveryPatience is how long the cancellation of a card is retried before a failure is recorded. The retries then
	// start again.
	DeliveryPatience time.Duration
	StripeAPIURL     string
	// StripePoll is how often Stripe is asked for what its webhooks may have missed.
	StripePoll time.Duration
	// ChainPoll is how often the chain is read for x402 payments.
	ChainPoll time.Duration
}

// Runner is the part of the issuer's runner.Runner that rails need, with the state as a [View].
type Runner interface {
	// Peek shows the state as it is, which may be behind the log, or ahead of it by events that are not durable yet.
	Peek(look func(view View, now time.Time) error) error
	// DoEach runs several rules under one lock, each seeing the events of those before it. It stops at the first error,
	// and returns once the events, and everything that the rules could have seen, are durable.
	DoEach(ctx context.Context, rules int, rule func(index int, view View, now time.Time) ([]events.Data, error)) error
	// CatchUp returns once the state has every commit that the log held when it was called.
	CatchUp(ctx context.Context) error
	Now() time.Time
}

// Host is what the issuer gives to the handlers and workers of its rails. It is safe for concurrent use.
type Host struct {
	Runner
	Settings

	Payloads *payloads.Store
	Digester *keyring.Digester
	// Getenv reads the variables that hold the policy's credentials.
	Getenv func(variable string) string
	// Refusals limits how fast one key can add refused uses to the log. All rails share it.
	Refusals *fair.Allowance
}

// Decide judges one attempt to use a token, and returns once the decision is durable. Every use on every rail goes
// through it.
//
// The function read builds the attempt from a state that is up to date, under the same lock as the judgement. If it
// returns an error, nothing is recorded. A refusal counts against the allowance of the key with keyID. That id is empty
// for a card network, which must always get a decision.
func (h *Host) Decide(ctx context.Context, keyID string, read func(view View, now time.Time) (*Attempt, error)) (Outcome, error) {
	return Change(ctx, h, func(view View, now time.Time) ([]events.Data, Outcome, error) {
		attempt, err := read(view, now)
		if err != nil {
			return nil, Outcome{}, err
		}
		caused, outcome, err := view.Judge(attempt, now)
		if err != nil {
			return nil, Outcome{}, err
		}
		recordsRefusal := caused != nil && outcome.Result == api.Refused
		if key := view.Registry().Key(keyID); recordsRefusal && key != nil && !h.Refusals.Take(key.Tenant, key.Top().KeyID, 1) {
			return nil, Outcome{}, service.ErrTooManyRefusals
		}
		return caused, outcome, nil
	})
}

// Record runs a rule that cannot fail on the state as it is, and returns once its events are durable.
func (h *Host) Record(ctx context.Context, rule func(view View, now time.Time) []events.Data) error {
	return h.DoEach(ctx, 1, func(_ int, view View, now time.Time) ([]events.Data, error) { return rule(view, now), nil })
}

// Change catches up with the log and runs a rule. It returns the rule's result once its events are durable, and the
// zero value with any error.
func Change[Result any](ctx context.Context, h *Host, rule func(View, time.Time) ([]events.Data, Result, error)) (Result, error) {
	var result, zero Result
	if err := h.CatchUp(ctx); err != nil {
		return zero, err
	}
	err := h.DoEach(ctx, 1, func(_ int, view View, now time.Time) (caused []events.Data, err error) {
		caused, result, err = rule(view, now)
		return caused, err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Look reads from a state that is both up to date and durable.
func Look[Result any](ctx context.Context, h *Host, look func(View, time.Time) (Result, error)) (Result, error) {
	return Change(ctx, h, func(view View, now time.Time) ([]events.Data, Result, error) {
		result, err := look(view, now)
		return nil, result, err
	})
}

// Peek reads a value as [Runner.Peek] does. No answer to a caller may rest on that value alone.
func Peek[Result any](h *Host, look func(View) Result) (result Result, err error) {
	err = h.Peek(func(view View, _ time.Time) error {
		result = look(view)
		return nil
	})
	return result, err
}

// Config returns the rails section of the current policy, which is never nil.
func (h *Host) Config(ctx context.Context) (*policy.Rails, error) {
	if err := h.CatchUp(ctx); err != nil {
		return nil, err
	}
	return Peek(h, func(view View) *policy.Rails { return view.Registry().Policy.Rails })
}

// Secret returns the value of a credential that the policy names, or an *api.Problem if its variable is not set.
func (h *Host) Secret(credential string) (string, error) {
	variable := policy.SecretVariable(credential, "")
	secret := h.Getenv(variable)
	if secret == "" {
		return "", api.CodeUnavailable.Problemf("%s is not set where Remit runs", variable)
	}
	return secret, nil
}

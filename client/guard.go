package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
)

// maxErrorBytes is how much of an error's text Guard reports.
const maxErrorBytes = 64 << 10

// Denied is the error of a call that Remit did not permit.
type Denied struct{ *api.Decision }

func (d *Denied) Error() string {
	if d.Reason == "" {
		return "no permit: " + d.Message
	}
	return fmt.Sprintf("denied (%s): %s", d.Reason, d.Message)
}

var (
	// ErrAlreadyAllowed means that the intent's id was allowed for someone else and not completed, so the call may have run.
	ErrAlreadyAllowed = errors.New("this intent was already allowed, and may have run")
	// ErrNotReported means that the call ran, but Remit could not be told. Its hold will be charged in full.
	ErrNotReported = errors.New("the call ran, but could not be reported")
)

// Call is a permitted call, as Guard hands it to the function that makes it.
type Call struct {
	// Arguments are the ones to use: Remit may have changed them, and the permit is good for no others.
	Arguments json.RawMessage
	// Permit goes to the tool, in the header api.PermitHeader.
	Permit   string
	Decision *api.Decision

	// The function sets these, where it knows them.
	CostUSD     *api.USD
	Usage       *api.Usage
	Retries     int64
	RollbackRef string
}

// Guard asks, waits while the call is pending, runs the call if it is permitted, and reports how it ended, also if run panics or the context ends.
// It fails closed: whatever goes wrong before there is a permit, run is not called.
// An intent without an id is given a new one. The error is a *Denied, run's own, or the reason that Remit gave no answer.
func (c *Client) Guard(ctx context.Context, intent api.Intent, run func(context.Context, *Call) error) (err error) {
	if intent.IntentID == "" {
		intent.IntentID = rand.Text()
	}
	decision, retried, err := c.ask(ctx, intent)
	if err == nil && decision.Decision == api.Pending {
		decision, retried, err = c.waitAndAnswer(ctx, intent, "")
	}
	switch {
	case err != nil:
		return err
	case decision.Decision != api.Allow || decision.Permit == "":
		return &Denied{decision}
	case decision.Replayed && !retried:
		return ErrAlreadyAllowed
	}

	call := &Call{Arguments: intent.Arguments, Permit: decision.Permit, Decision: decision}
	if decision.Arguments != nil {
		call.Arguments = decision.Arguments
	}
	started, failure := time.Now(), errors.New("the call panicked")
	defer func() {
		if _, unreported := c.Complete(context.WithoutCancel(ctx), intent.IntentID, call.report(failure, time.Since(started))); unreported != nil {
			err = errors.Join(err, fmt.Errorf("%w: %w", ErrNotReported, unreported))
		}
	}()
	failure = run(ctx, call)
	return failure
}

// waitAndAnswer puts each question to OnQuestion once. While one stays open Remit holds no request, so it is polled.
func (c *Client) waitAndAnswer(ctx context.Context, intent api.Intent, taskID string) (decision *api.Decision, retried bool, err error) {
	const poll = time.Second
	for passedOver := ""; ; {
		if decision, retried, err = c.wait(ctx, intent.IntentID, taskID); err != nil || decision.Decision != api.Pending {
			return decision, retried, err
		}
		answer := ""
		if c.OnQuestion != nil && decision.Question != passedOver {
			if answer, err = c.OnQuestion(ctx, intent, decision.Question); err != nil {
				return nil, false, err
			}
		}
		if answer != "" {
			_, err := c.Answer(ctx, intent.IntentID, answer)
			if problem, ok := errors.AsType[*api.Problem](err); err != nil && (!ok || problem.Code != api.CodeConflict) { // it may have ended meanwhile
				return nil, false, err
			}
			continue
		}
		passedOver = decision.Question
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (c *Call) report(failure error, took time.Duration) api.Completion {
	report := api.Completion{
		Outcome: api.OutcomeSuccess, CostUSD: c.CostUSD, Usage: c.Usage, LatencyMS: took.Milliseconds(),
		Retries: c.Retries, RollbackRef: c.RollbackRef,
	}
	if failure != nil {
		text := failure.Error()
		report.Outcome, report.Error = api.OutcomeError, strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "\uFFFD")
	}
	if errors.Is(failure, context.DeadlineExceeded) {
		report.Outcome = api.OutcomeTimeout
	}
	return report
}

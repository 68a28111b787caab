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

// maxErrorBytes limits how much of an error's text Guard reports to Remit.
const maxErrorBytes = 64 << 10

// questionPollInterval is the pause between two requests for an intent that has an unanswered question.
const questionPollInterval = time.Second

// Denied is the error that [Client.Guard] and [Client.Spend] return when Remit gives no permit or no token. The
// decision's Reason and Message say why.
type Denied struct{ *api.Decision }

// Error returns the decision's reason and message.
func (d *Denied) Error() string {
	if d.Reason == "" {
		return "no permit: " + d.Message
	}
	return fmt.Sprintf("denied (%s): %s", d.Reason, d.Message)
}

var (
	// ErrAlreadyAllowed means that an earlier request with the same intent id was allowed and has not been completed.
	// That call may have run, so Guard does not run it again.
	ErrAlreadyAllowed = errors.New("this intent was already allowed, and may have run")
	// ErrNotReported means that the call ran, but its completion could not be sent to Remit. Unless it is reported
	// later, its hold is charged in full.
	ErrNotReported = errors.New("the call ran, but could not be reported")
)

// Call is a permitted call, which [Client.Guard] passes to the function that makes it.
type Call struct {
	// Arguments are the arguments to call the tool with. A limit or an approver may have changed those of the intent,
	// and the permit is valid only for these.
	Arguments json.RawMessage
	// Permit is the signed permit. Send it to the tool in the header [api.PermitHeader].
	Permit string
	// Decision is Remit's full decision.
	Decision *api.Decision

	// The function sets the following fields if it knows them, and Guard reports them in the [api.Completion].
	CostUSD     *api.USD
	Usage       *api.Usage
	Retries     int64
	RollbackRef string
}

// Guard runs a call only if Remit permits it. It sends the intent, waits while the call is pending, calls run, and
// reports the outcome to Remit. The outcome is reported even if run panics or the context ends. An intent without an id
// is given a random one.
//
// Guard fails closed: if anything goes wrong before there is a permit, run is not called. The error is then a
// [*Denied], [ErrAlreadyAllowed], or the reason that Remit gave no decision. Otherwise it is the error of run, joined
// with [ErrNotReported] if the report failed.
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
	started := time.Now()
	failure := errors.New("the call panicked") // This is reported unless run returns.
	defer func() {
		completion := call.completion(failure, time.Since(started))
		if _, reportErr := c.Complete(context.WithoutCancel(ctx), intent.IntentID, completion); reportErr != nil {
			err = errors.Join(err, fmt.Errorf("%w: %w", ErrNotReported, reportErr))
		}
	}()
	failure = run(ctx, call)
	return failure
}

// waitAndAnswer waits until an intent is no longer pending, and passes each question of an approver to OnQuestion once.
// Remit does not hold a request open while a question is unanswered, so in that state the intent is polled.
func (c *Client) waitAndAnswer(ctx context.Context, intent api.Intent, taskID string) (decision *api.Decision, retried bool, err error) {
	unanswered := "" // the question that OnQuestion last declined to answer
	for {
		decision, retried, err = c.wait(ctx, intent.IntentID, taskID)
		if err != nil || decision.Decision != api.Pending {
			return decision, retried, err
		}
		answer := ""
		if c.OnQuestion != nil && decision.Question != unanswered {
			answer, err = c.OnQuestion(ctx, intent, decision.Question)
			if err != nil {
				return nil, false, err
			}
		}
		if answer != "" {
			_, err := c.Answer(ctx, intent.IntentID, answer)
			// A conflict means that the approval ended in the meantime. The next wait returns the result.
			problem, isProblem := errors.AsType[*api.Problem](err)
			ended := isProblem && problem.Code == api.CodeConflict
			if err != nil && !ended {
				return nil, false, err
			}
			continue
		}
		unanswered = decision.Question
		select {
		case <-time.After(questionPollInterval):
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

// completion returns the report of a call that took this long, and ended with failure or with nil.
func (c *Call) completion(failure error, took time.Duration) api.Completion {
	report := api.Completion{
		Outcome: api.OutcomeSuccess, CostUSD: c.CostUSD, Usage: c.Usage, LatencyMS: took.Milliseconds(),
		Retries: c.Retries, RollbackRef: c.RollbackRef,
	}
	if failure != nil {
		text := failure.Error()
		report.Outcome = api.OutcomeError
		report.Error = strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "\uFFFD")
	}
	if errors.Is(failure, context.DeadlineExceeded) {
		report.Outcome = api.OutcomeTimeout
	}
	return report
}

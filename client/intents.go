package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
)

const (
	// attemptTimeout is above the time in which Remit itself gives up.
	attemptTimeout = 10 * time.Second
	// retryPatience is how long Ask and Complete go on while Remit is away, unless their context ends first.
	retryPatience = 15 * time.Second
)

// Ask asks whether a call may be made. A denial is a Decision, not an error. While Remit is busy or away
// it retries for some seconds, which is safe: the same intent always gets the first answer.
func (c *Client) Ask(ctx context.Context, intent api.Intent) (*api.Decision, error) {
	decision, _, err := c.ask(ctx, intent)
	return decision, err
}

func (c *Client) ask(ctx context.Context, intent api.Intent) (decision *api.Decision, retried bool, err error) {
	return fetchPatiently[api.Decision](ctx, c, request{method: http.MethodPost, path: "/v1/intents", body: intent})
}

// Decision returns an intent's answer again.
func (c *Client) Decision(ctx context.Context, intentID string) (*api.Decision, error) {
	return fetch[api.Decision](ctx, c, request{method: http.MethodGet, path: "/v1/intents/" + url.PathEscape(intentID)})
}

// Wait returns an intent's answer once it is no longer pending or an approver has a question; or the context's error.
func (c *Client) Wait(ctx context.Context, intentID string) (*api.Decision, error) {
	decision, _, err := c.wait(ctx, intentID, "")
	return decision, err
}

func (c *Client) wait(ctx context.Context, intentID, taskID string) (decision *api.Decision, retried bool, err error) {
	const poll = 50 * time.Second // below the minute after which most proxies end an idle request
	for decision == nil || (decision.Decision == api.Pending && decision.Reason != api.ReasonClarificationRequested) {
		r := Page{}.get("/v1/intents/"+url.PathEscape(intentID), "wait", poll.String(), "task_id", taskID)
		r.waits = poll
		if decision, retried, err = fetchPatiently[api.Decision](ctx, c, r); err != nil {
			return nil, retried, err
		}
	}
	return decision, retried, nil
}

// Answer replies to an approver's question. It retries as Ask does.
func (c *Client) Answer(ctx context.Context, intentID, text string) (*api.Answered, error) {
	return post[api.Answered](ctx, c, "/v1/intents/"+url.PathEscape(intentID)+"/answer", api.Answer{Text: text})
}

// Complete reports how an allowed call ended. It retries as Ask does.
func (c *Client) Complete(ctx context.Context, intentID string, report api.Completion) (*api.Receipt, error) {
	return post[api.Receipt](ctx, c, "/v1/intents/"+url.PathEscape(intentID)+"/complete", report)
}

func fetchPatiently[Reply any](ctx context.Context, c *Client, r request) (reply *Reply, retried bool, err error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(r.waits+retryPatience))
	reply, err = backoff.RetryNotifyWithData(func() (*Reply, error) {
		attempt, cancel := context.WithTimeout(ctx, r.waits+attemptTimeout)
		defer cancel()
		reply, err := fetch[Reply](attempt, c, r)
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code != api.CodeUnavailable && problem.Code != api.CodeOverloaded {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithContext(pauses, ctx), func(error, time.Duration) { retried = true })
	return reply, retried, err
}

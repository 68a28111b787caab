package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
)

const (
	// attemptTimeout limits one attempt of a request. It is longer than Remit's own timeout, so that Remit's error
	// arrives first.
	attemptTimeout = 10 * time.Second
	// retryTimeout limits how long a request is retried while Remit is overloaded or unreachable.
	retryTimeout = 15 * time.Second
	// firstRetryDelay is the pause before the first retry. Later pauses grow exponentially.
	firstRetryDelay = 50 * time.Millisecond
)

// fetchWithRetry is fetch for idempotent requests. It retries every failure except a problem that a retry cannot
// change, and reports whether it sent the request more than once.
func fetchWithRetry[Reply any](ctx context.Context, c *Client, r request) (reply *Reply, retried bool, err error) {
	attempt := func() (*Reply, error) {
		attemptCtx, cancel := context.WithTimeout(ctx, r.wait+attemptTimeout)
		defer cancel()
		reply, err := fetch[Reply](attemptCtx, c, r)
		problem, isProblem := errors.AsType[*api.Problem](err)
		if isProblem && problem.Code != api.CodeUnavailable && problem.Code != api.CodeOverloaded {
			err = backoff.Permanent(err)
		}
		return reply, err
	}
	delays := backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstRetryDelay), backoff.WithMaxElapsedTime(r.wait+retryTimeout))
	onRetry := func(err error, _ time.Duration) { retried = retried || !errors.Is(err, ErrNoSecret) }
	reply, err = backoff.RetryNotifyWithData(attempt, backoff.WithContext(delays, ctx), onRetry)
	return reply, retried, err
}

// post sends an idempotent POST request, with retries.
func post[Reply any](ctx context.Context, c *Client, path string, body any) (*Reply, error) {
	reply, _, err := fetchWithRetry[Reply](ctx, c, request{method: http.MethodPost, path: path, body: body})
	return reply, err
}

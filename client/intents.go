package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/api"
)

// longPollTimeout is how long Remit is asked to hold a request for a pending intent. It is below the minute after which
// most proxies end an idle request.
const longPollTimeout = 50 * time.Second

// Ask asks whether a call may be made. A denial is returned as a decision, and not as an error. Most agents should use
// [Client.Guard], which also waits and reports the outcome.
//
// While Remit is overloaded or unreachable, Ask retries for about 15 seconds. This is safe, because a repeated intent
// always gets the first decision.
func (c *Client) Ask(ctx context.Context, intent api.Intent) (*api.Decision, error) {
	decision, _, err := c.ask(ctx, intent)
	return decision, err
}

// ask is Ask, and also reports whether the request was sent more than once.
func (c *Client) ask(ctx context.Context, intent api.Intent) (decision *api.Decision, retried bool, err error) {
	return fetchWithRetry[api.Decision](ctx, c, request{method: http.MethodPost, path: "/v1/intents", body: intent})
}

// Decision returns the current decision on an intent that this key has sent.
func (c *Client) Decision(ctx context.Context, intentID string) (*api.Decision, error) {
	return fetch[api.Decision](ctx, c, request{method: http.MethodGet, path: "/v1/intents/" + url.PathEscape(intentID)})
}

// Wait blocks until an intent is no longer pending, or an approver has a question, and returns its decision. It returns
// the context's error if that ends first.
func (c *Client) Wait(ctx context.Context, intentID string) (*api.Decision, error) {
	decision, _, err := c.wait(ctx, intentID, "")
	return decision, err
}

// wait is Wait, and also reports whether its last request was sent more than once. taskID is set for a spend request.
func (c *Client) wait(ctx context.Context, intentID, taskID string) (decision *api.Decision, retried bool, err error) {
	r := Page{}.get("/v1/intents/"+url.PathEscape(intentID), "wait", longPollTimeout.String(), "task_id", taskID)
	r.wait = longPollTimeout
	stopRenewing := c.KeepRenewed(ctx, nil) // A poll can be longer than what is left of the key's life.
	defer stopRenewing()
	for {
		decision, retried, err = fetchWithRetry[api.Decision](ctx, c, r)
		if err != nil {
			return nil, retried, err
		}
		if !isWaiting(decision) {
			return decision, retried, nil
		}
	}
}

// isWaiting reports whether a call is pending, and needs no answer from the agent.
func isWaiting(decision *api.Decision) bool {
	return decision.Decision == api.Pending && decision.Reason != api.ReasonClarificationRequested
}

// Answer replies to an approver's question about a pending intent. It retries as [Client.Ask] does.
func (c *Client) Answer(ctx context.Context, intentID, text string) (*api.Answered, error) {
	return post[api.Answered](ctx, c, "/v1/intents/"+url.PathEscape(intentID)+"/answer", api.Answer{Text: text})
}

// Complete reports how an allowed call ended, which replaces its hold with its cost. It retries as [Client.Ask] does.
func (c *Client) Complete(ctx context.Context, intentID string, report api.Completion) (*api.Receipt, error) {
	return post[api.Receipt](ctx, c, "/v1/intents/"+url.PathEscape(intentID)+"/complete", report)
}

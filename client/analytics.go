package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/api"
)

// pollInterval is the pause between two requests for the progress of a replay or a rebuild.
const pollInterval = 100 * time.Millisecond

// Span is a period of time. Each end is a time in RFC 3339, a date, or an age such as 7d. An empty end takes the
// default of the method that it is passed to.
type Span struct{ Since, Until string }

// Report runs one of Remit's built-in analytics queries by name. A report has a single page, so page.Cursor is not
// used.
func (c *Client) Report(ctx context.Context, name string, span Span, page Page) (*api.Report, error) {
	return fetch[api.Report](ctx, c, page.get("/v1/reports/"+url.PathEscape(name), "since", span.Since, "until", span.Until))
}

// Replay evaluates a candidate policy file against the calls in a span of the log, and waits for the result. It changes
// nothing. If progress is not nil, it is called with the number of commits read so far and their total.
func (c *Client) Replay(ctx context.Context, file []byte, span Span, progress func(done, total uint64)) (*api.Replay, error) {
	return c.replay(ctx, singleFile(file), span, progress)
}

// ReplayFiles is [Client.Replay] for a policy in one or more named files.
func (c *Client) ReplayFiles(ctx context.Context, files []api.PolicyFile, span Span, progress func(done, total uint64)) (*api.Replay, error) {
	return c.replay(ctx, namedFiles(files), span, progress)
}

func (c *Client) replay(ctx context.Context, body policyBody, span Span, progress func(done, total uint64)) (*api.Replay, error) {
	start := Page{}.get("/v1/replays", "since", span.Since, "until", span.Until)
	start.method = http.MethodPost
	start.body = body.content
	start.header = http.Header{"Content-Type": {body.contentType}}
	replay, err := fetch[api.Replay](ctx, c, start)
	for err == nil && replay.Status == api.ReplayRunning {
		if progress != nil {
			progress(replay.Position, replay.LogPosition)
		}
		replay, err = poll[api.Replay](ctx, c, "/v1/replays/"+replay.ReplayID)
	}
	if err == nil && replay.Status != api.ReplayDone {
		return nil, errors.New("the replay failed: " + replay.Error)
	}
	return replay, err
}

// Rebuild empties ClickHouse and fills it again from the log. It waits until ClickHouse has every commit that the log
// had at the start, and reports to progress if that is not nil. If the context ends, only the wait stops: the rebuild
// continues.
func (c *Client) Rebuild(ctx context.Context, progress func(done, total uint64)) (*api.Projection, error) {
	started, err := fetch[api.Projection](ctx, c, request{method: http.MethodPost, path: "/v1/projection/rebuild"})
	current := started
	for err == nil && current.Position < started.LogPosition {
		if progress != nil {
			progress(current.Position, started.LogPosition)
		}
		current, err = poll[api.Projection](ctx, c, "/v1/projection")
	}
	return current, err
}

// poll pauses for pollInterval, and then fetches the state of a long-running operation.
func poll[Reply any](ctx context.Context, c *Client, path string) (*Reply, error) {
	time.Sleep(pollInterval)
	reply, _, err := fetchWithRetry[Reply](ctx, c, Page{}.get(path))
	return reply, err
}

// Query runs read-only SQL in ClickHouse, and streams the result. The caller must close it.
func (c *Client) Query(ctx context.Context, query api.Query) (io.ReadCloser, error) {
	return c.send(ctx, request{method: http.MethodPost, path: "/v1/query", body: query})
}

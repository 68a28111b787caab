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

// Span has at each end a time in RFC 3339, a day, how long ago (such as 7d), or nothing.
type Span struct{ Since, Until string }

// Report answers a ready-made question. The page has no cursor.
func (c *Client) Report(ctx context.Context, name string, span Span, page Page) (*api.Report, error) {
	return fetch[api.Report](ctx, c, page.get("/v1/reports/"+url.PathEscape(name), "since", span.Since, "until", span.Until))
}

// Replay tries a policy file on the calls of a span, and changes nothing. It gives progress, if set, the commits that have been read, of all.
func (c *Client) Replay(ctx context.Context, file []byte, span Span, progress func(done, total uint64)) (*api.Replay, error) {
	start := Page{}.get("/v1/replays", "since", span.Since, "until", span.Until)
	start.method, start.body = http.MethodPost, file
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

// Rebuild empties ClickHouse, and waits until it holds all that the log held then. It goes on if the context ends.
func (c *Client) Rebuild(ctx context.Context, progress func(done, total uint64)) (*api.Projection, error) {
	begun, err := fetch[api.Projection](ctx, c, request{method: http.MethodPost, path: "/v1/projection/rebuild"})
	now := begun
	for err == nil && now.Position < begun.LogPosition {
		if progress != nil {
			progress(now.Position, begun.LogPosition)
		}
		now, err = poll[api.Projection](ctx, c, "/v1/projection")
	}
	return now, err
}

func poll[Reply any](ctx context.Context, c *Client, path string) (*Reply, error) {
	time.Sleep(100 * time.Millisecond)
	reply, _, err := fetchPatiently[Reply](ctx, c, Page{}.get(path))
	return reply, err
}

// Query runs read-only SQL in ClickHouse. The caller closes the result.
func (c *Client) Query(ctx context.Context, query api.Query) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodPost, path: "/v1/query", body: query})
}

package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Span has at each end a time in RFC 3339, a day, how long ago (such as 7d), or nothing.
type Span struct{ Since, Until string }

// Report answers a ready-made question. The page has no cursor.
func (c *Client) Report(ctx context.Context, name string, span Span, page Page) (*api.Report, error) {
	return fetch[api.Report](ctx, c, page.get("/v1/reports/"+url.PathEscape(name), "since", span.Since, "until", span.Until))
}

// Evidence returns a run's events with their proofs. The tenant may be "" unless several have a run with this id.
func (c *Client) Evidence(ctx context.Context, tenant, runID string) (*events.Evidence, error) {
	return fetch[events.Evidence](ctx, c, Page{Tenant: tenant}.get("/v1/runs/"+url.PathEscape(runID)+"/evidence"))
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

// Tools lists those that the key's tenant may use.
func (c *Client) Tools(ctx context.Context) (*api.List[api.Tool], error) {
	return fetch[api.List[api.Tool]](ctx, c, Page{}.get("/v1/tools"))
}

// OwnKey describes the client's key, with its role's scopes among its own.
func (c *Client) OwnKey(ctx context.Context) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me"))
}

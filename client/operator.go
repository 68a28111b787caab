package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// Page chooses a page of a list. The zero Page is the first, of the default size.
type Page struct {
	Limit  int
	Cursor string
	// Tenant narrows the list, for a key that has none.
	Tenant string
}

func (p Page) get(path string, more ...string) request {
	query := url.Values{}
	if p.Limit != 0 {
		query.Set("limit", strconv.Itoa(p.Limit))
	}
	for pair := range slices.Chunk(append(more, "cursor", p.Cursor, "tenant", p.Tenant), 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return request{method: http.MethodGet, path: path, query: query}
}

// ApplyOptions changes how a policy is applied.
type ApplyOptions struct {
	// DryRun only shows what would change.
	DryRun bool
	// IfVersion, if set, refuses the change if another policy was applied after this registry version.
	IfVersion *uint64
}

// ApplyPolicy applies a policy file, YAML or JSON, all or nothing.
func (c *Client) ApplyPolicy(ctx context.Context, file []byte, options ApplyOptions) (*api.Applied, error) {
	r := request{
		method: http.MethodPut, path: "/v1/policy", body: file, header: http.Header{"Content-Type": {"application/yaml"}},
		query: url.Values{"dry_run": {strconv.FormatBool(options.DryRun)}},
	}
	if options.IfVersion != nil {
		r.header.Set("If-Match", strconv.Quote(strconv.FormatUint(*options.IfVersion, 10)))
	}
	return fetch[api.Applied](ctx, c, r)
}

// Policy returns the policy in force.
func (c *Client) Policy(ctx context.Context) (*api.Policy, error) {
	return fetch[api.Policy](ctx, c, Page{}.get("/v1/policy"))
}

// PolicyAt returns the policy that was in force at a registry version.
func (c *Client) PolicyAt(ctx context.Context, version uint64) (*api.Policy, error) {
	return fetch[api.Policy](ctx, c, Page{}.get("/v1/policy", "version", strconv.FormatUint(version, 10)))
}

// CreateKey creates a key. The answer holds the only copy of its secret.
func (c *Client) CreateKey(ctx context.Context, key api.KeyRequest) (*api.NewKey, error) {
	return fetch[api.NewKey](ctx, c, request{method: http.MethodPost, path: "/v1/keys", body: key})
}

// Keys lists keys, oldest first.
func (c *Client) Keys(ctx context.Context, page Page) (*api.List[api.Key], error) {
	return fetch[api.List[api.Key]](ctx, c, page.get("/v1/keys"))
}

// RevokeKey ends a key. Once it returns, no request of that key is carried out.
func (c *Client) RevokeKey(ctx context.Context, keyID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, request{method: http.MethodDelete, path: "/v1/keys/" + url.PathEscape(keyID)})
}

// Freeze stops the calls that match. Once it returns, none of them gets a permit.
func (c *Client) Freeze(ctx context.Context, freeze api.FreezeRequest) (*api.Freeze, error) {
	return fetch[api.Freeze](ctx, c, request{method: http.MethodPost, path: "/v1/freezes", body: freeze})
}

// Freezes lists the freezes in force.
func (c *Client) Freezes(ctx context.Context, page Page) (*api.List[api.Freeze], error) {
	return fetch[api.List[api.Freeze]](ctx, c, page.get("/v1/freezes"))
}

// Unfreeze lifts a freeze.
func (c *Client) Unfreeze(ctx context.Context, freezeID string) (*api.Freeze, error) {
	return fetch[api.Freeze](ctx, c, request{method: http.MethodDelete, path: "/v1/freezes/" + url.PathEscape(freezeID)})
}

// Runs lists runs, newest first: all of them, or only those that are running.
func (c *Client) Runs(ctx context.Context, activeOnly bool, page Page) (*api.List[api.Run], error) {
	return fetch[api.List[api.Run]](ctx, c, page.get("/v1/runs", "active", strconv.FormatBool(activeOnly)))
}

// Run returns a run's totals, and a page of its calls.
func (c *Client) Run(ctx context.Context, runID string, page Page) (*api.Trail, error) {
	return fetch[api.Trail](ctx, c, page.get("/v1/runs/"+url.PathEscape(runID)))
}

// Budgets shows the limits that a run counts in or, for "", those that outlive runs.
func (c *Client) Budgets(ctx context.Context, runID string, page Page) (*api.List[api.Budget], error) {
	return fetch[api.List[api.Budget]](ctx, c, page.get("/v1/budgets", "run_id", runID))
}

// Payload returns what is kept of a call's arguments. The read is recorded.
func (c *Client) Payload(ctx context.Context, callID string) (*api.Payload, error) {
	return fetch[api.Payload](ctx, c, Page{}.get("/v1/payloads/"+url.PathEscape(callID)))
}

// Erase destroys payloads for good. If the answer has some remaining, call it again.
func (c *Client) Erase(ctx context.Context, erasure api.Erasure) (*api.Erased, error) {
	return fetch[api.Erased](ctx, c, request{method: http.MethodPost, path: "/v1/erasures", body: erasure})
}

// Query runs read-only SQL in ClickHouse. The caller closes the result.
func (c *Client) Query(ctx context.Context, query api.Query) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodPost, path: "/v1/query", body: query})
}

// ExportLog streams the log, for events.VerifyExport. The caller closes it.
func (c *Client) ExportLog(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, Page{}.get("/v1/log"))
}

// Checkpoint returns a signed checkpoint of all that has happened, to be kept outside the log.
func (c *Client) Checkpoint(ctx context.Context) (*api.Checkpoint, error) {
	return fetch[api.Checkpoint](ctx, c, Page{}.get("/v1/log/checkpoint"))
}

// LogKey returns the public key that the log's checkpoints are signed with. It needs no secret.
func (c *Client) LogKey(ctx context.Context) (*api.LogKey, error) {
	return fetch[api.LogKey](ctx, c, Page{}.get("/.well-known/remit-log-key"))
}

// JWKS returns the public keys that permits are signed with. It needs no secret.
func (c *Client) JWKS(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, Page{}.get("/.well-known/jwks.json"))
}

// RotateSigningKey has permits signed with a new key from now on. Earlier keys stay in the JWKS.
func (c *Client) RotateSigningKey(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, request{method: http.MethodPost, path: "/v1/signing-keys"})
}

// Status says who is active, how far each instance has read, and what has failed.
func (c *Client) Status(ctx context.Context) (*api.Status, error) {
	return fetch[api.Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}

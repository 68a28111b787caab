package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// ApplyOptions changes how a policy is applied.
type ApplyOptions struct {
	// DryRun returns what would change, and changes nothing.
	DryRun bool
	// IfVersion guards against concurrent edits. If it is set, and another policy was applied after this registry
	// version, the request fails with [api.CodePolicyChanged].
	IfVersion *uint64
}

// ApplyPolicy applies a policy file in YAML or JSON, atomically. Once it has returned, every later intent is decided by
// the new policy.
func (c *Client) ApplyPolicy(ctx context.Context, file []byte, options ApplyOptions) (*api.Applied, error) {
	r := request{
		method: http.MethodPut,
		path:   "/v1/policy",
		body:   file,
		header: http.Header{"Content-Type": {"application/yaml"}},
		query:  url.Values{"dry_run": {strconv.FormatBool(options.DryRun)}},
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

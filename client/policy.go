package client

import (
	"bytes"
	"context"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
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
	return c.applyPolicy(ctx, singleFile(file), options)
}

// ApplyPolicyFiles is [Client.ApplyPolicy] for a policy in one or more named files. Errors and warnings then name the
// file that they are in.
func (c *Client) ApplyPolicyFiles(ctx context.Context, files []api.PolicyFile, options ApplyOptions) (*api.Applied, error) {
	return c.applyPolicy(ctx, namedFiles(files), options)
}

// policyBody is a policy as the body of a request.
type policyBody struct {
	content     []byte
	contentType string
}

func singleFile(file []byte) policyBody { return policyBody{file, "application/yaml"} }

func namedFiles(files []api.PolicyFile) policyBody {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, file := range files {
		disposition := mime.FormatMediaType("form-data", map[string]string{"name": "file", "filename": file.Name})
		part, _ := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {disposition}}) // writing to a buffer cannot fail
		_, _ = part.Write(file.Content)
	}
	_ = form.Close()
	return policyBody{body.Bytes(), form.FormDataContentType()}
}

func (c *Client) applyPolicy(ctx context.Context, body policyBody, options ApplyOptions) (*api.Applied, error) {
	r := request{
		method: http.MethodPut,
		path:   "/v1/policy",
		body:   body.content,
		header: http.Header{"Content-Type": {body.contentType}},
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

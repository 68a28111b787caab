package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
)

// Reconcile matches records of money that has moved. Sending them again counts nothing twice.
func (c *Client) Reconcile(ctx context.Context, records api.Settlements) (*api.Reconciled, error) {
	return fetch[api.Reconciled](ctx, c, request{method: http.MethodPost, path: "/v1/settlements", body: records})
}

// ImportOptions changes how a file is imported. Each may be left out.
type ImportOptions struct {
	// Rail and Tenant are those of the records that name no token.
	Rail   api.Rail
	Tenant string
	// Decimal is point or comma, and Dates is dmy or mdy, for a CSV that leaves them open.
	Decimal, Dates string
	// Progress is called now and then once the file has been sent.
	Progress func(api.ImportProgress)
}

// Import matches a camt.053, camt.054 or CSV file, or a ZIP of them. If it is cut short, importing it again takes the rest.
func (c *Client) Import(ctx context.Context, file io.Reader, options ImportOptions) (*api.Reconciled, error) {
	r := Page{Tenant: options.Tenant}.get("/v1/settlements/import", "rail", string(options.Rail), "decimal", options.Decimal, "dates", options.Dates)
	r.method, r.body, r.header = http.MethodPost, file, http.Header{"Accept": {"application/jsonl"}}
	answer, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	for lines := jsontext.NewDecoder(answer); ; {
		var line api.ImportProgress
		switch err := json.UnmarshalDecode(lines, &line); {
		case err != nil:
			return nil, fmt.Errorf("the import was cut short; import the file again, which counts nothing twice: %w", err)
		case line.Problem != nil:
			return nil, line.Problem
		case line.Result != nil:
			return line.Result, nil
		case options.Progress != nil:
			options.Progress(line)
		}
	}
}

// Exceptions lists exceptions, oldest first.
func (c *Client) Exceptions(ctx context.Context, filter Filter, page Page) (*api.List[api.Exception], error) {
	return fetch[api.List[api.Exception]](ctx, c, filter.get("/v1/exceptions", page))
}

// ResolveException ends an exception. Its task can spend again once it has no other.
func (c *Client) ResolveException(ctx context.Context, exceptionID, note string) (*api.Exception, error) {
	return fetch[api.Exception](ctx, c, request{
		method: http.MethodPost, path: "/v1/exceptions/" + url.PathEscape(exceptionID) + "/resolve", body: api.Resolution{Note: note},
	})
}

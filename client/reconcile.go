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

// Reconcile matches records of money that has moved against the spend tokens that Remit issued. A record that is sent
// again counts once.
func (c *Client) Reconcile(ctx context.Context, records api.Settlements) (*api.Reconciled, error) {
	return fetch[api.Reconciled](ctx, c, request{method: http.MethodPost, path: "/v1/settlements", body: records})
}

// ImportOptions changes how a file is imported. Every field is optional.
type ImportOptions struct {
	// Rail and Tenant apply to the records that name no token.
	Rail   api.Rail
	Tenant string
	// Decimal is "point" or "comma", and Dates is "dmy" or "mdy". They are for a CSV file whose formats are ambiguous.
	Decimal, Dates string
	// Encoding names the encoding of a file that is not in UTF-8, such as windows-1252.
	Encoding string
	// Account is the IBAN of the account, for a file that does not name it.
	Account string
	// Mapping says what the columns mean, for a table whose layout Remit does not know.
	Mapping api.Mapping
	// DryRun books nothing, and reports what would be booked and raised.
	DryRun bool
	// Progress is called periodically after the file has been uploaded.
	Progress func(api.ImportProgress)
}

// Import reconciles a bank statement: a camt, MT940, CSV or xlsx file, or a ZIP archive of them. If an import is
// interrupted, import the same file again. No record counts twice.
//
// The file may also be a bank's pain.002 report, or a model provider's cost export. The result then has TransferStatuses
// or Bills.
func (c *Client) Import(ctx context.Context, file io.Reader, options ImportOptions) (*api.Reconciled, error) {
	r := Page{Tenant: options.Tenant}.get("/v1/settlements/import",
		"rail", string(options.Rail), "decimal", options.Decimal, "dates", options.Dates, "encoding", options.Encoding,
		"account", options.Account)
	if options.DryRun {
		r.query.Set("dry_run", "true")
	}
	if len(options.Mapping) > 0 {
		mapping, err := json.Marshal(options.Mapping)
		if err != nil {
			return nil, fmt.Errorf("encode the mapping: %w", err)
		}
		r.query.Set("mapping", string(mapping))
	}
	r.method = http.MethodPost
	r.body = file
	r.header = http.Header{"Accept": {"application/jsonl"}}
	answer, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	lines := jsontext.NewDecoder(answer)
	for {
		var line api.ImportProgress
		err := json.UnmarshalDecode(lines, &line)
		switch {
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

// Exceptions lists the discrepancies that reconciliation has found, oldest first.
func (c *Client) Exceptions(ctx context.Context, filter Filter, page Page) (*api.List[api.Exception], error) {
	return fetch[api.List[api.Exception]](ctx, c, filter.get("/v1/exceptions", page))
}

// ResolveException resolves an exception. Its task can spend again once it has no other open exception.
func (c *Client) ResolveException(ctx context.Context, exceptionID, note string) (*api.Exception, error) {
	return fetch[api.Exception](ctx, c, request{
		method: http.MethodPost,
		path:   "/v1/exceptions/" + url.PathEscape(exceptionID) + "/resolve",
		body:   api.Resolution{Note: note},
	})
}

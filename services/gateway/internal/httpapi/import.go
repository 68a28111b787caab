package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/statement"
)

const (
	// maxImports limits the statements that are imported at once. Each is kept in memory until all of it has been read
	// without an error.
	//remit:limit Reconciliation | count | Imports at once
	maxImports = 4
	// progressInterval is the shortest time between two lines of progress.
	progressInterval = 100 * time.Millisecond

	mediaJSONLines = "application/jsonl"
)

// importStatement reads a bank's or a merchant's statement from the body, and sends its records to reconciliation.
func (a *API) importStatement(x *router.Exchange) error {
	request, options, err := parseImport(x.Query)
	if err != nil {
		return err
	}

	// A command without records changes nothing. It has the key checked before the gateway reads a large body.
	probe := commands.Records{Rail: cmp.Or(request.Rail, api.RailBank), Tenant: request.Tenant}
	if _, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Reconcile, probe); err != nil {
		return err
	}
	if !a.imports.Take(x.Tenant, 1) {
		return edge.ErrBusy
	}
	defer a.imports.Release(x.Tenant, 1)

	options.BankAccount, err = a.bankAccount(x)
	if err != nil {
		return err
	}
	file, size, err := x.SpoolBody(statement.MaxBytes)
	if err != nil {
		return err
	}
	defer file.Close()

	response := &importResponse{exchange: x, streams: strings.Contains(x.Header.Get("Accept"), mediaJSONLines)}
	options.Progress = func(done, total int64) { response.progress("reading", done, total) }
	options.ClaimMemory = func(bytes int) error { return x.Claim.Grow(x.Context(), fair.Working, bytes) }
	parsed, err := statement.Read(file, size, options)
	if err != nil {
		return response.fail(err)
	}
	totals, err := a.importAll(x, request, parsed, response)
	if err != nil {
		return response.fail(err)
	}
	return response.succeed(totals)
}

// parseImport reads the query of an import, as a command that has no records yet and the options for reading the file.
func parseImport(query url.Values) (request commands.Records, options statement.Options, _ error) {
	tenant, tenantErr := parseTenant(query, "")
	dryRun, flagErr := parseFlag(query, "dry_run")
	request = commands.Records{Rail: api.Rail(validUTF8(query.Get("rail"))), Tenant: tenant}
	if dryRun {
		request.DryRun = ident.New("dry_")
	}
	options = statement.Options{
		Rail: request.Rail, Account: query.Get("account"),
		Decimal: query.Get("decimal"), Dates: query.Get("dates"), Encoding: query.Get("encoding"),
	}
	if query.Has("mapping") {
		mapping, err := api.ParseMapping([]byte(query.Get("mapping")))
		if err != nil {
			return request, options, api.CodeInvalid.Problemf("%v", err)
		}
		options.Mapping = mapping
	}
	return request, options, cmp.Or(tenantErr, flagErr)
}

// bankAccount returns the account that the rail bank pays from, or "".
func (a *API) bankAccount(x *router.Exchange) (string, error) {
	return runner.Read(x.Context(), a.Registry.Runner, func(registry *catalog.Catalog, _ time.Time) (string, error) {
		if bank := registry.Policy.Rails.Bank; bank != nil {
			return string(bank.Debtor.IBAN), nil
		}
		return "", nil
	})
}

// reconcile sends a statement's records in batches, and adds up the results.
func (a *API) reconcile(
	x *router.Exchange, request commands.Records, parsed *statement.Statement, response *importResponse,
) (*api.Reconciled, error) {
	request.Rail = parsed.Rail

	totals := &api.Reconciled{Warnings: parsed.Warnings}
	if request.DryRun != "" {
		totals.Formats = parsed.Formats
	}
	send := func(batch []events.Record) error {
		request.Records = batch
		counts, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Reconcile, request)
		totals.Add(counts)
		response.progress("matching", int64(totals.Imported+totals.Duplicates), int64(parsed.Count))
		return err
	}

	// Ids that a person has chosen can conflict with earlier records. If there is more than one batch, all are checked
	// before any is imported, so that a conflict imports nothing.
	if parsed.HasOwnIDs && request.DryRun == "" && parsed.Count > statement.BatchSize {
		request.OnlyCheck = true
		if err := parsed.Batches(send); err != nil {
			return nil, err
		}
		request.OnlyCheck = false
	}
	if err := parsed.Batches(send); err != nil {
		return nil, err
	}
	return totals, nil
}

// importResponse responds to an import. A caller that accepts JSON lines gets status 200, lines of progress, and a last
// line with the result or the problem. Any other caller gets an ordinary response.
type importResponse struct {
	exchange *router.Exchange
	streams  bool
	// lastLineAt is zero until the response has started.
	lastLineAt time.Time
}

func (r *importResponse) progress(stage string, done, total int64) {
	if r.streams && (time.Since(r.lastLineAt) >= progressInterval || done == total) {
		r.writeLine(api.ImportProgress{Stage: stage, Done: done, Total: total})
	}
}

func (r *importResponse) succeed(result *api.Reconciled) error {
	if !r.streams {
		return r.exchange.RespondJSON(result)
	}
	r.writeLine(api.ImportProgress{Result: result})
	return nil
}

// fail returns the error if it is left to the router to write.
func (r *importResponse) fail(err error) error {
	if !r.streams {
		return err
	}
	r.writeLine(api.ImportProgress{Problem: bus.ProblemOf(r.exchange.Route.Pattern, err)})
	return nil
}

// writeLine ignores errors: an import does not depend on anybody reading its progress.
func (r *importResponse) writeLine(line api.ImportProgress) {
	w := r.exchange.Writer
	if r.lastLineAt.IsZero() {
		router.WriteHeader(w, http.StatusOK, mediaJSONLines)
	}
	r.lastLineAt = time.Now()
	encoded, _ := json.Marshal(line, jsontext.AllowInvalidUTF8(true))
	_, _ = w.Write(append(encoded, '\n'))
	_ = http.NewResponseController(w).Flush()
}

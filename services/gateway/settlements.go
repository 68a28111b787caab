package gateway

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/statement"
)

const (
	// maxImports bounds the files that are being read at once, since each is held in memory until all of it is known to be good.
	maxImports       = 4
	progressInterval = 100 * time.Millisecond
	mediaLines       = "application/jsonl"
)

func readSettlements(x *router.Exchange) (sent commands.Records, err error) {
	body, err := router.ReadJSON[api.Settlements](x)
	if err := cmp.Or(err, takeTenant(x, &sent.Tenant)); err != nil {
		return sent, err
	}
	var ids statement.Identities
	for i, record := range body.Records {
		if err := payment.CleanSettlement(&record); err != nil {
			return sent, api.CodeInvalid.Problemf("records[%d]: %v", i, err)
		} else if err := ids.Check(&record); err != nil {
			return sent, err
		}
		sent.Records = append(sent.Records, events.Record{Settlement: record})
	}
	sent.Rail = body.Rail
	return sent, nil
}

func (g *gateway) importSettlements(x *router.Exchange) error {
	sent := commands.Records{Rail: api.Rail(strings.ToValidUTF8(x.Query.Get("rail"), "?"))}
	if err := takeTenant(x, &sent.Tenant); err != nil {
		return err
	}
	// Without records, this only keeps just any key from making the gateway take in a large body.
	if _, err := call(g, x, commands.Reconcile, commands.Records{Rail: cmp.Or(sent.Rail, api.RailBank), Tenant: sent.Tenant}); err != nil {
		return err
	}
	if !g.imports.Take(x.Tenant, 1) {
		return edge.ErrBusy
	}
	defer g.imports.Give(x.Tenant, 1)
	file, size, err := x.SpoolBody(statement.MaxBytes)
	if err != nil {
		return err
	}
	defer file.Close()
	progress := &progress{Exchange: x, wanted: strings.Contains(x.Header.Get("Accept"), mediaLines)}
	read, err := statement.Read(file, size, statement.Options{
		Decimal: x.Query.Get("decimal"), Dates: x.Query.Get("dates"), Progress: func(done, total int64) { progress.tell("reading", done, total) },
		ClaimMemory: func(bytes int) error { return x.Claim.Grow(x.Context(), fair.Working, bytes) },
	})
	if err != nil {
		return progress.end(nil, err)
	}
	return progress.end(g.reconcile(x, sent, read, progress))
}

// reconcile sends a file's records in parts. Ids that a person has chosen are all checked first, so that a conflict imports nothing.
func (g *gateway) reconcile(x *router.Exchange, sent commands.Records, read *statement.Statement, progress *progress) (*api.Reconciled, error) {
	total, passes, usual := &api.Reconciled{Warnings: read.Warnings}, []bool{true, false}, api.RailDirect
	if read.FromBank {
		usual = api.RailBank
	}
	if sent.Rail = cmp.Or(sent.Rail, usual); read.FromBank || read.Count <= statement.BatchSize {
		passes = passes[1:]
	}
	for _, sent.OnlyCheck = range passes {
		if err := read.Batches(func(batch []events.Record) error {
			sent.Records = batch
			counts, err := call(g, x, commands.Reconcile, sent)
			total.Imported, total.Duplicates = total.Imported+counts.Imported, total.Duplicates+counts.Duplicates
			total.Matched, total.Exceptions = total.Matched+counts.Matched, total.Exceptions+counts.Exceptions
			progress.tell("matching", int64(total.Imported+total.Duplicates), int64(read.Count))
			return err
		}); err != nil {
			return nil, err
		}
	}
	return total, nil
}

// progress tells a caller who wants it how far an import has come.
type progress struct {
	*router.Exchange
	wanted bool
	toldAt time.Time
}

func (p *progress) tell(stage string, done, total int64) {
	if p.wanted && (time.Since(p.toldAt) >= progressInterval || done == total) {
		p.line(api.ImportProgress{Stage: stage, Done: done, Total: total})
	}
}

func (p *progress) line(line api.ImportProgress) {
	if p.toldAt.IsZero() {
		router.WriteHeader(p.Writer, http.StatusOK, mediaLines)
	}
	p.toldAt = time.Now()
	encoded, _ := json.Marshal(line, jsontext.AllowInvalidUTF8(true))
	_, _ = p.Writer.Write(append(encoded, '\n'))
	_ = http.NewResponseController(p.Writer).Flush()
}

func (p *progress) end(result *api.Reconciled, err error) error {
	switch {
	case p.wanted && err != nil:
		p.line(api.ImportProgress{Problem: bus.ProblemOf(p.Route.Pattern, err)})
	case p.wanted:
		p.line(api.ImportProgress{Result: result})
	case err != nil:
		return err
	default:
		return p.RespondJSON(result)
	}
	return nil
}

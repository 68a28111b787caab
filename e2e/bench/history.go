package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// The generated history is 29 days of waves. In each wave 64 runs make one call each, so commits are as large as they
// are under 64 connections. One call in 20 is of an unlisted tool, and is denied unless the policy observes it. The rest
// are held and settled.
const (
	historySpan   = 29 * 24 * time.Hour
	runsAtOnce    = 64
	customers     = 1000
	historyUsers  = 10_000
	unlistedTools = 50
)

// historyWriter appends events directly to a log. Making the calls through Remit would take hours, and would date them
// all on one day.
type historyWriter struct {
	log    *journal.Journal
	last   map[events.Service]*events.Commit
	end    uint64
	events int
	err    error
}

func withLog(ctx context.Context, data, store string, use func(*journal.Journal) error) error {
	ring, ringErr := keyring.Open(filepath.Join(data, "keys"))
	server, err := natsstore.Open(store)
	if err := errors.Join(ringErr, err); err != nil {
		return err
	}
	defer server.Close()
	conn, err := natsd.Connect(server)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, _ := jetstream.New(conn) // it fails only on a bad option
	log, err := journal.Open(ctx, js, ring.ID(), 1)
	if err != nil {
		return err
	}
	return use(log)
}

func (h *historyWriter) write(ctx context.Context, writer events.Service, at time.Time, all []events.Data) {
	var pending []events.Event
	for _, data := range all {
		pending = append(pending, events.Event{Time: at, Data: data})
	}
	h.events += len(all)
	for len(pending) > 0 && h.err == nil {
		var commit *events.Commit
		last := h.last[writer]
		if last == nil {
			last = new(events.Commit)
		}
		commit, pending, h.err = events.NewCommit(writer, last.Hash, h.end, pending)
		if h.err == nil {
			h.end, h.err = h.log.Append(ctx, commit, last.Position)
			h.last[writer] = commit.At(h.end)
		}
	}
}

// writeHistory writes the registry's events and then calls by one key, up to about size events. It returns the number
// of runs.
func writeHistory(
	ctx context.Context, log *journal.Journal, registry []events.Data, applied catalog.Snapshot, keyID string, size int,
) (runs int, err error) {
	h := &historyWriter{log: log, last: map[events.Service]*events.Commit{}}
	at := time.Now().UTC().Truncate(time.Millisecond).Add(-historySpan - time.Hour)
	h.write(ctx, events.Registry, at, registry)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // a workload
	price := api.Dollar / 10_000
	step := (historySpan / time.Duration(size*10/29/runsAtOnce+callsPerRun)).Truncate(time.Millisecond)
	for wave := 0; (h.events < size || wave%callsPerRun > 0) && h.err == nil; wave++ {
		var judged, held, settled []events.Data
		at = at.Add(step)
		runs = (wave/callsPerRun + 1) * runsAtOnce
		for run := runs - runsAtOnce; run < runs; run++ {
			unique := sha256.Sum256(fmt.Append(nil, wave, run))
			call := events.Call{
				CallRef: events.CallRef{
					CallID: ident.NewAt("call_", at), IntentKey: events.IntentKey{KeyID: keyID, IntentID: fmt.Sprint(run, "-", wave)},
					Tenant: tenants[0], RunID: historyRun(run),
				},
				Role: "bench", Team: fmt.Sprint("team-", run%10),
				User: fmt.Sprint("user-", run%historyUsers), Customer: fmt.Sprint("customer-", run%customers),
				Agent: fmt.Sprint("agent-", run%20), AgentVersion: "1.4.0", Model: models[run%2], Tool: toolID(random.IntN(scopeCount)),
				ArgumentsDigest: fmt.Sprintf("%x", unique), RegistryVersion: applied.Version,
			}
			cleared := &events.IntentCleared{Deadline: at.Add(time.Minute)}
			reserved := &events.BudgetReserved{CallRef: call.CallRef, HoldUSD: price, ExpiresAt: at.Add(time.Minute)}
			if applied.Policy.Observes(call.Tenant, call.Role, at) {
				cleared.Observation = new(events.Observation)
			}
			isUnlisted := random.IntN(20) == 0
			if isUnlisted && cleared.Observation != nil {
				call.Tool = fmt.Sprint("new.tool", run%unlistedTools)
				cleared.Observation.Denials = unlistedDenials(call.Tool)
				reserved.HoldUSD, reserved.Would = 0, &cleared.Observation.Denials[0]
			}
			if isUnlisted && cleared.Observation == nil {
				call.Tool = "unlisted"
				judged = append(judged,
					&events.IntentDenied{Call: call, Reason: api.ReasonUnknownTool, Message: "The tool is not in the registry."})
			} else {
				cleared.Call = call
				reserved.Limits = []api.Remaining{
					{Name: "run-cost", RemainingUSD: new(api.Dollar - price*api.USD(wave%callsPerRun))},
					{Name: "tenant-day", RemainingUSD: new(1_000_000*api.Dollar - price*api.USD(run))},
				}
				judged = append(judged, cleared)
				held = append(held, reserved)
				settled = append(settled, &events.BudgetSettled{
					CallRef: call.CallRef, Outcome: api.OutcomeSuccess, CostUSD: price,
					LatencyMS: random.Int64N(900), ReportDigest: fmt.Sprintf("%x", sha256.Sum256(unique[:])),
				})
			}
			if wave%callsPerRun == callsPerRun-1 {
				settled = append(settled, &events.RunClosed{Tenant: tenants[0], RunID: historyRun(run)})
			}
		}
		h.write(ctx, events.Authorization, at, judged)
		h.write(ctx, events.Ledger, at, slices.Concat(held, settled))
	}
	return runs, h.err
}

// unlistedDenials returns the checks that an observed call of an unlisted tool fails.
func unlistedDenials(tool string) []api.Would {
	return []api.Would{
		{Decision: api.Deny, Reason: api.ReasonUnknownTool, Message: "No tool " + tool + " is registered. Add it under tools in the policy."},
		{Decision: api.Deny, Reason: api.ReasonMissingScope, Message: "This key needs the scope tool:" + tool + "."},
	}
}

// historyRun returns the id of the nth run. The ids are in no order, like those that agents make up.
func historyRun(n int) string { return fmt.Sprintf("run-%.8x", sha256.Sum256(fmt.Append(nil, n))) }

package reconciliation

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// recordsPerLock limits the records that are booked under one hold of the state's lock. That keeps each hold short,
	// and its events within one or two commits.
	recordsPerLock = 500
	// detailsPerPayload limits the records whose details share a payload.
	detailsPerPayload = 100
	// maxDryRuns limits the dry runs that are kept for their next batch, and dryRunIdle is how long one is kept.
	maxDryRuns = 8
	dryRunIdle = time.Minute
)

// reconcile books a batch of an operator's records. It books none if one conflicts with a known record. If it is
// interrupted, sending the same batch again books the rest.
func (r *reconciler) reconcile(ctx context.Context, by commands.By[commands.Records]) (api.Reconciled, error) {
	var counts api.Reconciled
	select {
	case r.batchSlot <- struct{}{}:
		defer func() { <-r.batchSlot }()
	case <-ctx.Done():
		return counts, runner.ErrOverloaded
	}
	sent, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (batch, error) {
		return s.checkBatch(by.KeyID, &by.Input, now)
	})
	switch {
	case err != nil || by.Input.OnlyCheck:
		return counts, err
	case by.Input.DryRun != "":
		trial := r.dryRun(by.Input.DryRun, by.KeyID)
		err := r.try(ctx, trial, sent, &counts, func(record *incoming, caused []events.Data) { trial.preview(&counts, record, caused) })
		return counts, err
	}

	if err := r.storeDetails(ctx, sent); err != nil {
		return counts, err
	}
	err = r.eachRecord(ctx, sent, func(s *state, record *incoming, now time.Time) ([]events.Data, error) {
		return s.bookAndCount(sent.sender, record, &counts, now)
	})
	return counts, err
}

// eachRecord runs a rule for each record of a batch, and stops at the first error.
func (r *reconciler) eachRecord(ctx context.Context, sent batch, rule func(*state, *incoming, time.Time) ([]events.Data, error)) error {
	for records := range slices.Chunk(sent.records, recordsPerLock) {
		err := r.DoEach(ctx, len(records), func(i int, s *state, now time.Time) ([]events.Data, error) { return rule(s, &records[i], now) })
		if err != nil {
			return err
		}
	}
	return nil
}

// try books a batch in a dry run, and passes each record to visit with the events that it would cause.
func (r *reconciler) try(ctx context.Context, trial *dryRun, sent batch, counts *api.Reconciled, visit func(*incoming, []events.Data)) error {
	return r.eachRecord(ctx, sent, func(s *state, record *incoming, now time.Time) ([]events.Data, error) {
		caused, err := trial.book(s, sent.sender, record, counts, now)
		visit(record, caused)
		return nil, err
	})
}

// dryRun returns the dry run that a batch continues, or a new one. No batch says that it is the last, so a dry run is
// dropped once it has been idle.
func (r *reconciler) dryRun(id, keyID string) *dryRun {
	key := keyID + " " + id
	trial, found := r.dryRuns.Get(key)
	if !found {
		trial = newDryRun(r.Settings)
	}
	r.dryRuns.Put(key, trial, 1)
	time.AfterFunc(dryRunIdle+time.Second, r.dryRuns.Sweep)
	return trial
}

// storedDetails is the content of a payloads.RecordDetails entry. Its keys are settlement ids.
type storedDetails map[string]api.RecordDetails

// storeDetails puts the payee and text of each record that will raise an exception in the payload store, and sets the
// record's detailsRef. A dry run shows which records those are.
func (r *reconciler) storeDetails(ctx context.Context, sent batch) error {
	hasDetails := func(record incoming) bool { return detailsOf(&record.Record) != api.RecordDetails{} }
	if !slices.ContainsFunc(sent.records, hasDetails) {
		return nil
	}
	byOwner := map[payloads.Owner][]*incoming{}
	err := r.try(ctx, newDryRun(r.Settings), sent, new(api.Reconciled), func(record *incoming, caused []events.Data) {
		for _, data := range caused {
			if recorded, ok := data.(*events.SettlementRecorded); ok && recorded.Message != "" && hasDetails(*record) {
				owner := payloads.Owner{Kind: payloads.RecordDetails, Tenant: recorded.Tenant, RunID: recorded.RunID}
				byOwner[owner] = append(byOwner[owner], record)
			}
		}
	})
	if err != nil {
		return err
	}

	var puts errgroup.Group
	puts.SetLimit(maxPayloadCalls)
	for owner, all := range byOwner {
		for records := range slices.Chunk(slices.Compact(all), detailsPerPayload) {
			puts.Go(func() error {
				details := storedDetails{}
				for _, record := range records {
					details[record.SettlementID] = detailsOf(&record.Record)
				}
				ref, err := r.Payloads.PutJSON(ctx, owner, details, r.PaymentMemory)
				for _, record := range records {
					record.detailsRef = ref
				}
				return err
			})
		}
	}
	return puts.Wait()
}

// findDetails returns the details at a reference, or none if they are gone.
func (r *reconciler) findDetails(ctx context.Context, ref string) (details storedDetails, _ error) {
	content, err := r.Payloads.Find(ctx, ref, payloads.RecordDetails, "")
	if err != nil || content == nil {
		return nil, err
	}
	err = json.Unmarshal(content, &details)
	return details, err
}

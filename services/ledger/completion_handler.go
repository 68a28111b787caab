package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// complete settles a call from its caller's report, or from the gateway's. It looks the call up twice: first to learn
// how its notes are to be stored, which is I/O and so happens outside the runner's lock, and then to record the
// settlement.
func (l *ledger) complete(ctx context.Context, by commands.By[commands.CompletionReport]) (receipt api.Receipt, err error) {
	report := &by.Input
	key := events.IntentKey{KeyID: by.KeyID, IntentID: report.IntentID}
	byCaller := report.Measured == nil
	if byCaller {
		// Catch up with the log, so that a key which has just been revoked is refused.
		if err := cmp.Or(checkCompletion(&report.Completion), l.CatchUp(ctx)); err != nil {
			return receipt, err
		}
	}

	var seen *call
	err = l.Peek(func(s *state, now time.Time) (err error) {
		seen, err = s.callToComplete(key, byCaller, now)
		if err != nil {
			return err
		}
		return seen.checkReporter(report) // a report from the wrong party must store no notes
	})
	if err != nil {
		return receipt, err
	}
	digest, notesRef, err := l.storeNotes(ctx, seen, &report.Completion)
	if err != nil {
		return receipt, err
	}

	recorded := false
	err = l.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		found, err := s.callToComplete(key, byCaller, now)
		if err != nil {
			return nil, err
		}
		settled, replayed, err := found.settle(report, digest, notesRef)
		if err != nil {
			return nil, err
		}
		receipt = api.Receipt{
			IntentID: key.IntentID, Outcome: settled.Outcome, CostUSD: settled.CostUSD,
			Estimated: settled.Estimated, OverHold: settled.OverHold, Disputed: settled.Disputed, Replayed: replayed,
		}
		if replayed {
			return nil, nil
		}
		caused, err := s.settlementEvents(found, settled)
		recorded = err == nil
		return caused, err
	})
	if notesRef != "" && !recorded {
		// Another report came first, or this one was refused. If deleting its notes fails, they expire with their
		// lifetime.
		_ = l.Payloads.Delete(ctx, notesRef, payloads.CallNotes, seen.CallID)
	}
	return receipt, err
}

// storeNotes puts the free text of a call's first report in the payload store, since the log must not hold it. It
// returns the reference to the notes, if any were stored, and a digest of the report by which a retry is recognized.
func (l *ledger) storeNotes(ctx context.Context, c *call, report *api.Completion) (digest, ref string, err error) {
	notes := payloads.Notes{Error: report.Error, RollbackRef: report.RollbackRef}
	lifetime := l.NotesLifetime
	if c.tool != nil {
		lifetime = cmp.Or(c.tool.Retention, lifetime)
		notes.Restricted = c.tool.DataClassification.Restricted()
		if c.tool.Logging == policy.LogForbidden {
			notes.Error = ""
		}
	}
	if c.Settled == nil && notes.Error+notes.RollbackRef != "" {
		ref, err = l.Payloads.PutJSON(ctx, payloads.OwnerOf(payloads.CallNotes, &c.Call), notes, lifetime)
	}

	// A retry is digested under the same key as the first report, in case the key has been replaced since.
	var firstDigest string
	if c.Settled != nil {
		firstDigest = c.Settled.ReportDigest
	}
	encoded, _ := json.Marshal(report)
	return l.Digester.DigestLike(firstDigest, c.Tenant, sha256.Sum256(encoded)), ref, err
}

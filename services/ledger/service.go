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
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Settings is what operators can tune.
type Settings struct {
	// RetryWindow is how long a call is remembered after it has been charged.
	RetryWindow time.Duration
	// HoldGrace is how long a hold outlasts its call's time-out.
	HoldGrace time.Duration
	// RunIdle is how long a run stays open without a call.
	RunIdle time.Duration
	// NotesLifetime is how long error texts and rollback references are kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
	// PaymentMemory is how long a task is remembered after it has closed.
	PaymentMemory time.Duration
}

// Config is what the ledger needs.
type Config struct {
	service.Platform
	Settings
	Digester *keyring.Digester
}

type ledger struct {
	Config
	*runner.Runner[*state]
	replays replays
	// life ends when the service stops.
	life context.Context
}

// New returns the service.
func New(config Config) service.Service {
	return &ledger{Config: config, replays: newReplays(), Runner: service.NewRunner(config.Platform, events.Ledger, func() *state { return newState(config.Settings) })}
}

func (l *ledger) Run(ctx context.Context, started func()) error {
	l.life = ctx
	return service.Parts{Runner: l.Runner, Routes: []bus.Route{
		commands.Complete.Handle(l.complete), commands.ListBudgets.Handle(l.listBudgets), commands.FindStored.Handle(l.findStored),
		commands.OpenTask.Handle(l.openTask), commands.GetTask.Handle(l.getTask), commands.CloseTask.Handle(l.closeTask),
		commands.ListTasks.Handle(l.listTasks), commands.StartReplay.Handle(l.startReplay), commands.GetReplay.Handle(l.getReplay),
		commands.ListDisputes.Handle(l.listDisputes), commands.CorrectCost.Handle(l.correctCost),
	}}.Run(ctx, l.Platform, started)
}

func (l *ledger) complete(ctx context.Context, by commands.By[commands.Report]) (receipt api.Receipt, err error) {
	report, key := &by.Input, events.IntentKey{KeyID: by.KeyID, IntentID: by.Input.IntentID}
	// The gateway's own report is taken whatever has become of the key, since the money has been spent.
	byCaller := report.Measured == nil
	if byCaller {
		if err := cmp.Or(checkCompletion(&report.Completion), l.CatchUp(ctx)); err != nil {
			return receipt, err
		}
	}
	var seen *call
	if err := l.Peek(func(s *state, now time.Time) (err error) {
		if seen, err = s.completable(key, byCaller, now); err == nil {
			err = seen.checkReporter(report) // before its notes are stored
		}
		return err
	}); err != nil {
		return receipt, err
	}
	digest, notesRef, err := l.keepNotes(ctx, seen, &report.Completion)
	if err != nil {
		return receipt, err
	}
	recorded := false
	err = l.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		found, err := s.completable(key, byCaller, now)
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
		caused, err := s.completion(found, settled)
		recorded = err == nil
		return caused, err
	})
	if notesRef != "" && !recorded { // another report came first
		_ = l.Payloads.Delete(ctx, notesRef, payloads.CallNotes, seen.CallID) // or they go with their lifetime
	}
	return receipt, err
}

// keepNotes stores a first report's free text outside the log, and returns what the log may hold in its place.
func (l *ledger) keepNotes(ctx context.Context, c *call, report *api.Completion) (digest, ref string, err error) {
	notes, lifetime := payloads.Notes{Error: report.Error, RollbackRef: report.RollbackRef}, l.NotesLifetime
	if c.tool != nil {
		lifetime, notes.Restricted = cmp.Or(c.tool.Retention, lifetime), c.tool.DataClassification.Restricted()
		if c.tool.Logging == policy.LogForbidden {
			notes.Error = ""
		}
	}
	if c.Settled == nil && notes.Error+notes.RollbackRef != "" {
		ref, err = l.Payloads.PutJSON(ctx, payloads.OwnerOf(payloads.CallNotes, &c.Call), notes, lifetime)
	}
	whole, _ := json.Marshal(report)
	if c.Settled != nil {
		digest = c.Settled.ReportDigest
	}
	return l.Digester.DigestLike(digest, c.Tenant, sha256.Sum256(whole)), ref, err
}

// findStored need not catch up: only the ledger's own events say whose an object is.
func (l *ledger) findStored(ctx context.Context, by commands.By[commands.StoredQuery]) (owners []commands.StoredOwner, err error) {
	err = l.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		for _, digest := range by.Input.Digests {
			owners = append(owners, s.stored.owner(digest, by.Input.Tenant))
		}
		return nil, nil
	})
	return owners, err
}

func (l *ledger) listBudgets(ctx context.Context, by commands.By[commands.RunPage]) (api.List[api.Budget], error) {
	return runner.Look(ctx, l.Runner, func(s *state, now time.Time) (api.List[api.Budget], error) {
		return s.budgets(by.KeyID, by.Input, now)
	})
}

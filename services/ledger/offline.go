package ledger

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Offline runs the ledger's rules over a log in memory, for tests of a policy. Like the service, it has no command for
// an intent: the log calls state.Due.
type Offline struct {
	*explainingState
	log *memlog.Writer
}

// explainingState is a state that notes what the rules on a run's history say about each intent that it answers.
// Afterwards they could say something else, since the call is then part of the history.
type explainingState struct {
	*state
	history map[events.IntentKey][]api.Check
}

func (s explainingState) Due(now time.Time) events.Data {
	due := s.state.Due(now)
	switch due.(type) {
	case *events.BudgetReserved, *events.BudgetRefused, *events.BudgetDeferred:
		r := s.waiting[0]
		s.history[r.IntentKey] = s.explainHistory(r, s.runs[runKey{r.Tenant, r.RunID}], now)
	}
	return due
}

// NewOffline joins a log, with a state that starts from the given catalog and then owns it.
func NewOffline(log *memlog.Log, start *catalog.Catalog, settings Settings) *Offline {
	s := newState(settings)
	s.Catalog = start
	explaining := &explainingState{s, map[events.IntentKey][]api.Check{}}
	return &Offline{explainingState: explaining, log: log.Join(events.Ledger, explaining)}
}

// HistoryChecks returns what the rules on a run's history said about an intent, when the ledger last answered it.
func (o *Offline) HistoryChecks(keyID, intentID string) []api.Check {
	return o.history[events.IntentKey{KeyID: keyID, IntentID: intentID}]
}

// Complete settles a call from its caller's report. It keeps no notes, and a second report changes nothing.
func (o *Offline) Complete(keyID string, report api.Completion) error {
	if err := checkCompletion(&report); err != nil {
		return err
	}
	found, err := o.callToComplete(events.IntentKey{KeyID: keyID, IntentID: report.IntentID}, true, o.log.Now())
	if err != nil {
		return err
	}
	settled, replayed, err := found.settle(&commands.CompletionReport{Completion: report}, "", "")
	if err != nil || replayed {
		return err
	}
	caused, err := o.settlementEvents(found, settled)
	if err != nil {
		return err
	}
	return o.log.Record(caused...)
}

// OpenTask opens a task with an operator's key.
func (o *Offline) OpenTask(keyID string, request api.TaskRequest) error {
	opened, err := o.openTask(keyID, &request, o.log.Now())
	if err != nil {
		return err
	}
	return o.log.Record(opened...)
}

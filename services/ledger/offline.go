package ledger

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Offline runs the ledger's rules over a log in memory, for tests of a policy. Like the service, it has no command for
// an intent: the log calls state.Due.
type Offline struct {
	state *state
	log   *memlog.Writer
}

// NewOffline joins a log, with a state that starts from the given catalog and then owns it.
func NewOffline(log *memlog.Log, start *catalog.Catalog, settings Settings) *Offline {
	s := newState(settings)
	s.Catalog = start
	return &Offline{state: s, log: log.Join(events.Ledger, s)}
}

// Complete settles a call from its caller's report. It keeps no notes, and a second report changes nothing.
func (o *Offline) Complete(keyID string, report api.Completion) error {
	if err := checkCompletion(&report); err != nil {
		return err
	}
	found, err := o.state.callToComplete(events.IntentKey{KeyID: keyID, IntentID: report.IntentID}, true, o.log.Now())
	if err != nil {
		return err
	}
	settled, replayed, err := found.settle(&commands.CompletionReport{Completion: report}, "", "")
	if err != nil || replayed {
		return err
	}
	caused, err := o.state.settlementEvents(found, settled)
	if err != nil {
		return err
	}
	return o.log.Record(caused...)
}

// OpenTask opens a task with an operator's key.
func (o *Offline) OpenTask(keyID string, request api.TaskRequest) error {
	opened, err := o.state.openTask(keyID, &request, o.log.Now())
	if err != nil {
		return err
	}
	return o.log.Record(opened...)
}

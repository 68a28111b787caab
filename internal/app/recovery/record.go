// Package recovery lets Remit go on with a log that has lost something. It records the loss in the log,
// and leaves nothing usable that the lost part may have ended. No service may run meanwhile.
package recovery

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

// The causes of a loss.
const (
	Damage  = "damage"
	Restore = "restore"
)

// Report says what a recovery has found and done.
type Report struct {
	// Kept is the last position that the log still has, and Reached the last that it is known to have had.
	Kept    uint64 `json:"kept"`
	Reached uint64 `json:"reached"`
	// LogIsWhole is set if only the Streams have lost something. Nothing is then frozen or suspended.
	LogIsWhole bool     `json:"log_is_whole"`
	Streams    []string `json:"streams,omitempty"`
	// Revoked has the keys whose revocations were found outside the log, and applied again.
	Revoked []string `json:"revoked,omitempty"`
	// RootRevoked is set if the root key is among them.
	RootRevoked bool   `json:"root_revoked,omitzero"`
	Suspended   int    `json:"suspended"`
	FreezeID    string `json:"freeze_id,omitempty"`
	// SetAside is a file with the commits after the damage that could still be read, if there were any.
	SetAside string `json:"set_aside,omitempty"`
}

// Loss is what is to be recorded.
type Loss struct {
	Cause string
	Report
	// Revocations are all that can still be found. Those that the log has too are passed over.
	Revocations []*events.KeyRevoked
}

// Record appends a loss to a log that verifies.
func Record(ctx context.Context, log *journal.Journal, loss Loss) (Report, error) {
	registry, head := catalog.New(), new(events.Commit)
	last, err := log.Last(ctx, events.Registry.Subject())
	if err != nil {
		return Report{}, err
	}
	if err := log.Read(ctx, events.Registry.Subject(), 1, last, func(commit *events.Commit) error {
		head = commit
		return registry.Observe(commit)
	}); err != nil {
		return Report{}, err
	}
	pending, report := eventsFor(loss, registry, time.Now().UTC().Truncate(time.Millisecond))
	for len(pending) > 0 {
		commit, rest, err := events.NewCommit(events.Registry, head.Hash, head.Position, pending)
		if err != nil {
			return Report{}, err
		}
		position, err := log.Append(ctx, commit, head.Position)
		if errors.Is(err, journal.ErrFenced) {
			return Report{}, errors.New("a registry is writing to the log; stop every service first")
		} else if err != nil {
			return Report{}, err
		}
		head, pending = commit.At(position), rest
	}
	return report, nil
}

// eventsFor puts the suspension and the freeze first, so that they are in the first commit however many revocations follow.
// It folds each event into the registry.
func eventsFor(loss Loss, registry *catalog.Catalog, now time.Time) (pending []events.Event, report Report) {
	report = loss.Report
	revision := func() events.Revision { return events.Revision{Version: registry.Version + 1} }
	add := func(data events.Data) {
		event := events.Event{Time: now, Data: data}
		_ = registry.Fold(event) // only a policy can fail to fold
		pending = append(pending, event)
	}

	add(&events.LogRecovered{
		Revision: revision(), Cause: loss.Cause, Kept: loss.Kept, Reached: max(loss.Reached, loss.Kept), LogIsWhole: loss.LogIsWhole, Streams: loss.Streams,
	})
	if loss.LogIsWhole {
		return pending, report
	}
	report.FreezeID = ident.New("frz_")
	add(&events.FreezeSet{Revision: revision(), FreezeID: report.FreezeID, FreezeTarget: api.FreezeTarget{All: true}})

	for _, found := range loss.Revocations {
		if key := registry.Key(found.KeyID); key != nil && key.RevokedVersion == 0 {
			again := *found
			again.Version = revision().Version
			add(&again)
			report.Revoked, report.RootRevoked = append(report.Revoked, key.KeyID), report.RootRevoked || key.Root
		}
	}
	for _, key := range registry.KeysAfter("") {
		if key.Status(now) == catalog.Suspended {
			report.Suspended++
		}
	}
	return pending, report
}

// NewID names a recovery. It sorts after the log's last one and after all that the marks know, whatever the clock says.
func NewID(last string, marks *watermark.File) string {
	for _, mark := range marks.All() {
		last = max(last, mark.Recovery)
	}
	id := ident.NewAt("rec_", time.Now())
	if id <= last {
		id = ident.NewAt("rec_", ident.TimeOf(last).Add(time.Millisecond))
	}
	return id
}

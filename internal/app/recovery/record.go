// Package recovery lets Remit go on with a log that has lost commits. It records the loss in the log, and freezes or
// suspends everything that the lost commits may have revoked. No service may be running meanwhile.
//
// Package app calls Recover (recover.go) for `remit recover`. Package backup calls Record (record.go) after a restore.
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

// These are the values of Loss.Cause.
const (
	Damage  = "damage"
	Restore = "restore"
)

// Report says what a recovery has found and done.
type Report struct {
	// Kept is the last position that the log still has, and Reached the last that it is known to have had.
	Kept    uint64 `json:"kept"`
	Reached uint64 `json:"reached"`
	// LogIsWhole is set if the log is intact and only other streams have lost entries. Nothing is then frozen or
	// suspended.
	LogIsWhole bool `json:"log_is_whole"`
	// Streams names the other streams that have lost entries.
	Streams []string `json:"streams,omitempty"`
	// Revoked has the ids of the keys whose revocations were found outside the log, and applied again.
	Revoked []string `json:"revoked,omitempty"`
	// RootRevoked is set if the root key is among them.
	RootRevoked bool `json:"root_revoked,omitzero"`
	// Suspended is the number of keys that wait for `remit key confirm`.
	Suspended int `json:"suspended"`
	// FreezeID is the id of the freeze of everything.
	FreezeID string `json:"freeze_id,omitempty"`
	// SetAside is the path of a file with the readable commits that came after the damage, or "" if there were none.
	SetAside string `json:"set_aside,omitempty"`
}

// Loss describes a loss for Record.
type Loss struct {
	Cause string
	Report
	// Revocations are all those that can still be found. Record skips the ones that the log already has.
	Revocations []*events.KeyRevoked
}

// Record appends the events for a loss to a log that verifies. It writes as the registry, which must not be running.
func Record(ctx context.Context, log *journal.Journal, loss Loss) (Report, error) {
	registry := catalog.New()
	head := new(events.Commit) // the registry's last commit
	last, err := log.Last(ctx, events.Registry.Subject())
	if err != nil {
		return Report{}, err
	}
	err = log.Read(ctx, events.Registry.Subject(), 1, last, func(commit *events.Commit) error {
		head = commit
		return registry.Observe(commit)
	})
	if err != nil {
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
		}
		if err != nil {
			return Report{}, err
		}
		head = commit.At(position)
		pending = rest
	}
	return report, nil
}

// eventsFor returns the events that record a loss, and folds each into the registry. The event that suspends all keys
// and the freeze come first, so that they are in the first commit however many revocations follow.
func eventsFor(loss Loss, registry *catalog.Catalog, now time.Time) (pending []events.Event, report Report) {
	report = loss.Report
	revision := func() events.Revision { return events.Revision{Version: registry.Version + 1} }
	add := func(data events.Data) {
		event := events.Event{Time: now, Data: data}
		_ = registry.Fold(event) // only a policy can fail to fold
		pending = append(pending, event)
	}

	add(&events.LogRecovered{
		Revision:   revision(),
		Cause:      loss.Cause,
		Kept:       loss.Kept,
		Reached:    max(loss.Reached, loss.Kept),
		LogIsWhole: loss.LogIsWhole,
		Streams:    loss.Streams,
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
			report.Revoked = append(report.Revoked, key.KeyID)
			report.RootRevoked = report.RootRevoked || key.Root
		}
	}
	for _, key := range registry.KeysAfter("") {
		if key.Status(now) == catalog.Suspended {
			report.Suspended++
		}
	}
	return pending, report
}

// NewID returns an id for a recovery. It sorts after the given id of the log's last recovery, and after every id in the
// watermarks, even if the clock has gone back.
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

package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// extendTask returns task.extended for a valid request. It returns no event for a retry, even after a later extension,
// and none if the task already has that expiry.
func (s *state) extendTask(keyID string, change *commands.OnTask[api.TaskExtension], now time.Time) ([]events.Data, error) {
	t, operator, err := s.findTaskToChange(keyID, change.Task, now)
	if err != nil {
		return nil, err
	}
	expiresAt := cleanExpiry(change.Request.ExpiresAt)
	switch {
	case expiresAt.IsZero() != change.Request.Never:
		return nil, api.CodeInvalid.Problemf("give either expires_at or never")
	case slices.ContainsFunc(t.Own.extensions, expiresAt.Equal):
		return nil, nil
	case t.IsOver(now):
		return nil, errTaskOver
	case expiresAt.Equal(t.ExpiresAt):
		return nil, nil
	case t.ExpiresAt.IsZero():
		return nil, api.CodeConflict.Problemf("this task never expires; to end it, close it")
	case !expiresAt.IsZero() && expiresAt.Before(t.ExpiresAt):
		return nil, api.CodeConflict.Problemf("this task already lasts until %s; to end it sooner, close it", t.ExpiresAt.Format(time.RFC3339))
	case len(t.Own.extensions) >= maxTaskChanges:
		return nil, api.CodeConflict.Problemf("this task has had %d extensions; open a new one", maxTaskChanges)
	}
	if err := checkExpiry(expiresAt, now); err != nil {
		return nil, err
	}
	return []events.Data{&events.TaskExtended{By: operator, TaskRef: t.Ref(), ExpiresAt: expiresAt}}, nil
}

// cleanExpiry returns an expiry in the form in which it is recorded and compared.
func cleanExpiry(at time.Time) time.Time { return at.UTC().Truncate(time.Millisecond) }

// checkExpiry checks the time at which a task is to expire. The zero time means never.
func checkExpiry(at, now time.Time) error {
	if !at.IsZero() && (!at.After(now) || at.Sub(now) > policy.MaxDuration) {
		return api.CodeInvalid.Problemf("expires_at must be in the next ten years")
	}
	return nil
}

// statedExpiry returns an event's expiry as the operator gave it, which is how a retry repeats it. A clock correction
// may have made it earlier since.
func statedExpiry(at time.Time, moved time.Duration) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-min(moved, 0))
}

package payloads

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Delete overwrites an entry on disk, if it is of this kind and id and is still there.
func (s *Store) Delete(ctx context.Context, ref string, kind Kind, id string) error {
	return s.delete(ctx, ref, kind, id, true)
}

func (s *Store) delete(ctx context.Context, ref string, kind Kind, id string, overwrite bool) error {
	if _, _, err := s.entries.fetch(ctx, ref, kind, id); errors.Is(err, ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	positions, err := positionsOf(ref)
	for _, position := range positions {
		err = cmp.Or(err, s.entries.remove(ctx, position, overwrite))
	}
	return err
}

// Sweep destroys the sealing keys of the periods that have ended, which makes their entries unreadable.
func (s *Store) Sweep(ctx context.Context) error {
	now := s.Clock().Time
	return s.destroyKeys(ctx, func(key *label) bool { return !key.Until.IsZero() && now.After(key.Until) })
}

func (s *Store) destroyKeys(ctx context.Context, selected func(*label) bool) error {
	var positions []uint64
	err := s.keys.scan(ctx, func(position uint64, key *label) {
		if selected(key) {
			positions = append(positions, position)
		}
	})
	for _, position := range positions {
		err = cmp.Or(err, s.keys.remove(ctx, position, true))
	}
	return err
}

// Match is the entries that an erasure would destroy.
type Match struct {
	// Tenants holds the tenants that the entries belong to.
	Tenants map[string]bool

	erasure api.Erasure
	entries [][]uint64 // the positions of each entry's parts
}

// Len counts the entries that are left.
func (m *Match) Len() int { return len(m.entries) }

// Match finds the entries that an erasure covers. It reads the label of every entry in the store.
func (s *Store) Match(ctx context.Context, erasure api.Erasure) (*Match, error) {
	match, bySalt := &Match{Tenants: map[string]bool{}, erasure: erasure}, map[string]int{}
	return match, s.entries.scan(ctx, func(position uint64, entry *label) {
		if !erasure.Covers(entry.Tenant, entry.RunID, entry.User) {
			return
		}
		at, known := bySalt[entry.Salt]
		if !known {
			at = match.Len()
			bySalt[entry.Salt] = at
			match.entries = append(match.entries, nil)
		}
		match.Tenants[entry.Tenant] = true
		match.entries[at] = append(match.entries[at], position)
	})
}

// Erase destroys a match's entries until a deadline, and leaves the remaining ones in the match. When a whole tenant is
// erased, its sealing keys are destroyed first, so all its entries are unreadable at once.
func (s *Store) Erase(ctx context.Context, match *Match, until time.Time) error {
	tenant := match.erasure.Tenant
	whole := tenant != "" && match.erasure == api.Erasure{Tenant: tenant}
	err := s.Sweep(ctx)
	if whole && err == nil {
		err = s.destroyKeys(ctx, func(key *label) bool { return key.Tenant == tenant })
	}
	for ; err == nil && match.Len() > 0 && time.Now().Before(until); match.entries = match.entries[1:] {
		for _, position := range match.entries[0] {
			err = cmp.Or(err, s.entries.remove(ctx, position, !whole))
		}
	}
	return err
}

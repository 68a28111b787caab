package evidence

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

// chainKeys tracks which keys the chains of a run's calls name, and whether the evidence has the creation of each. The
// creation of a key that is bound to the run is one of the run's events. Any other must be added.
type chainKeys struct {
	named, created map[string]bool
}

func newChainKeys() chainKeys { return chainKeys{named: map[string]bool{}, created: map[string]bool{}} }

// note takes in an event that has been added to the evidence.
func (k chainKeys) note(data events.Data) {
	if key, ok := data.(*events.KeyCreated); ok {
		k.created[key.KeyID] = true
	}
	for _, link := range events.LinksOf(data) {
		k.named[link.KeyID] = true
	}
}

// needs reports whether an event creates a key that a chain names.
func (k chainKeys) needs(data events.Data) bool {
	key, ok := data.(*events.KeyCreated)
	return ok && k.named[key.KeyID]
}

func (k chainKeys) missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.named)), func(keyID string) bool { return k.created[keyID] })
}

// addChainKeys adds the creations that the chains need and the evidence lacks, and restores the order of the log.
func (b *Builder) addChainKeys(ctx context.Context, file *draft) error {
	missing := file.keys.missing()
	if len(missing) == 0 {
		return nil
	}
	if err := checkSize(len(file.Events) + len(missing)); err != nil {
		return err
	}
	places, err := b.KeyPlaces(ctx, file.Tenant, missing)
	if err != nil {
		return err
	}
	slices.SortFunc(places, func(a, b queries.EventPlace) int { return cmp.Compare(a.Position, b.Position) })
	if err := b.addEvents(ctx, file, places); err != nil {
		return err
	}
	if len(file.keys.missing()) > 0 {
		return projection.Unavailable("it lacks the creation of a key that delegated; run remit audit rebuild")
	}

	slices.SortFunc(file.Events, func(a, b events.ProvenEvent) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Ordinal, b.Ordinal))
	})
	slices.SortFunc(file.Commits, func(a, b events.ProvenCommit) int { return cmp.Compare(a.Position, b.Position) })
	file.Commits = slices.CompactFunc(file.Commits, func(a, b events.ProvenCommit) bool { return a.Position == b.Position })
	return nil
}

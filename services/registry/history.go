package registry

import (
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// history records where each policy is in the log, which is the only place that keeps past policies.
type history struct {
	policies []storedPolicy
	// partial holds the positions of the chunks that have been read since the last policy was activated.
	partial []uint64
}

// storedPolicy is the registry version that applied a policy, and the positions of the commits that hold it.
type storedPolicy struct {
	version   uint64
	positions []uint64
}

func (h *history) observe(commit *events.Commit) error {
	return commit.Each(func(event events.Event) error {
		switch data := event.Data.(type) {
		case *events.PolicyChunk:
			if data.Index == 0 {
				h.partial = nil
			}
			h.partial = append(h.partial, commit.Position)
		case *events.PolicyApplied:
			positions := slices.Compact(append(h.partial, commit.Position))
			h.policies = append(h.policies, storedPolicy{data.Version, positions})
			h.partial = nil
		}
		return nil
	})
}

// inForceAt returns the policy that was in force at a registry version. Before the first policy, the result has no
// positions.
func (h *history) inForceAt(version uint64) storedPolicy {
	for _, stored := range slices.Backward(h.policies) {
		if stored.version <= version {
			return stored
		}
	}
	return storedPolicy{}
}

// restore folds one of the policy's commits into a catalog. The commit may also hold parts of other policies, so
// restore activates only this one.
func (p storedPolicy) restore(into *catalog.Catalog, commit *events.Commit) error {
	return commit.Each(func(event events.Event) error {
		_, isChunk := event.Data.(*events.PolicyChunk)
		if applied, ok := event.Data.(*events.PolicyApplied); isChunk || (ok && applied.Version == p.version) {
			return into.Fold(event)
		}
		return nil
	})
}

package registry

import (
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// history says where in the log each policy is, which is the only place that keeps an old one.
type history struct {
	policies []storedPolicy
	// begun has the positions of the policy whose chunks are being read.
	begun []uint64
}

type storedPolicy struct {
	version   uint64
	positions []uint64
}

func (h *history) observe(commit *events.Commit) error {
	return commit.Each(func(event events.Event) error {
		switch data := event.Data.(type) {
		case *events.PolicyChunk:
			if data.Index == 0 {
				h.begun = nil
			}
			h.begun = append(h.begun, commit.Position)
		case *events.PolicyApplied:
			h.policies, h.begun = append(h.policies, storedPolicy{data.Version, slices.Compact(append(h.begun, commit.Position))}), nil
		}
		return nil
	})
}

// inForceAt returns the policy of a registry version. Before the first, that has no positions.
func (h *history) inForceAt(version uint64) storedPolicy {
	for _, stored := range slices.Backward(h.policies) {
		if stored.version <= version {
			return stored
		}
	}
	return storedPolicy{}
}

// restore folds this policy alone out of one of its commits, which may hold parts of others.
func (p storedPolicy) restore(into *catalog.Catalog, commit *events.Commit) error {
	return commit.Each(func(event events.Event) error {
		_, isChunk := event.Data.(*events.PolicyChunk)
		if applied, ok := event.Data.(*events.PolicyApplied); isChunk || (ok && applied.Version == p.version) {
			return into.Fold(event)
		}
		return nil
	})
}

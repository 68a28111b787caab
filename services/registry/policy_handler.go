package registry

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// applyPolicy authorizes the key before it parses the file, which can be slow and so is done outside the runner's lock.
func (r *registry) applyPolicy(ctx context.Context, by commands.By[commands.PolicyChange]) (api.Applied, error) {
	authorize := func(s *state, now time.Time) (*catalog.Key, error) { return s.Authorize(by.KeyID, managePolicy, now) }
	if _, err := runner.Read(ctx, r.Runner, authorize); err != nil {
		return api.Applied{}, err
	}
	proposed, err := parseProposal(by.Input, r.Bus.Members.HasCredential)
	if err != nil {
		return api.Applied{}, err
	}
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Applied, error) {
		return s.apply(by.KeyID, proposed, now)
	})
}

// getPolicy returns the policy that was in force at a registry version. With no version, it returns the current policy
// and its bindings.
func (r *registry) getPolicy(ctx context.Context, by commands.By[commands.PolicyVersion]) (api.Policy, error) {
	var bindings []api.Binding
	snapshot, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (catalog.Snapshot, error) {
		if by.Input.Version == nil {
			bindings = s.bindings
		}
		_, err := s.Authorize(by.KeyID, managePolicy, now)
		return s.Snapshot, err
	})
	if err != nil {
		return api.Policy{}, err
	}
	version := by.Input.Version
	if version != nil && *version > snapshot.Version {
		return api.Policy{}, api.CodeNotFound.Problemf("the latest registry version is %d", snapshot.Version)
	}
	if version != nil && *version < snapshot.PolicyVersion {
		snapshot, err = r.policyAt(ctx, *version)
		if err != nil {
			return api.Policy{}, err
		}
	}
	stored, err := snapshot.Policy.Document.JSON()
	return api.Policy{RegistryVersion: snapshot.PolicyVersion, Policy: stored, Bindings: bindings}, err
}

// policyAt reads from the log the policy that was in force at a past registry version.
func (r *registry) policyAt(ctx context.Context, version uint64) (catalog.Snapshot, error) {
	stored, err := runner.Read(ctx, r.Runner, func(s *state, _ time.Time) (storedPolicy, error) {
		return s.history.inForceAt(version), nil
	})
	if err != nil {
		return catalog.Snapshot{}, err
	}
	past := catalog.New()
	err = r.Log.ReadAt(ctx, stored.positions, func(commit *events.Commit) error { return stored.restore(past, commit) })
	return past.Snapshot, err
}

package registry

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// chunkBytes limits the policy text in one event. It leaves room in a commit for text that doubles in size when it is
// quoted.
const chunkBytes = 200 << 10

var managePolicy = catalog.Need{Scope: scope.AdminPolicy, Global: true}

// proposal is a policy file that has been parsed and validated.
type proposal struct {
	commands.PolicyChange
	file *policyfile.File
	// stored is the policy as the JSON that goes into the log.
	stored []byte
	// isSet reports whether a credential's environment variable is set, so that a missing one can be warned of.
	isSet func(variable string) bool
}

func parseProposal(change commands.PolicyChange, isSet func(string) bool) (*proposal, error) {
	file, err := policyfile.ReadFiles(change.AsFiles())
	if err != nil {
		return nil, err
	}
	stored, err := policyfile.Encode(file.Document)
	if err != nil {
		return nil, err
	}
	return &proposal{PolicyChange: change, file: file, stored: stored, isSet: isSet}, nil
}

// apply returns the events that put a proposed policy in force, and the answer for the operator. There are no events
// for a dry run, or for a policy that changes nothing.
func (s *state) apply(keyID string, p *proposal, now time.Time) ([]events.Data, api.Applied, error) {
	key, err := s.Authorize(keyID, managePolicy, now)
	if err != nil {
		return nil, api.Applied{}, err
	}
	if seen := p.IfVersion; seen != nil && (*seen < s.PolicyVersion || *seen > s.Version) {
		return nil, api.Applied{}, api.CodePolicyChanged.Problemf(
			"the policy in force is that of registry version %d, not %d; read it, and apply your change to it", s.PolicyVersion, *seen)
	}
	if err := p.file.CheckAt(now); err != nil {
		return nil, api.Applied{}, err
	}
	observing := observeChanges(s.Policy.Document.Observe, p.file.Document.Observe, now)
	if err := s.pastEntries.checkNotStale(observing, p.file); err != nil {
		return nil, api.Applied{}, err
	}
	if err := s.checkRolesGainNothing(key, p.file); err != nil {
		return nil, api.Applied{}, err
	}
	bound, unbound, err := s.bind(key, p.file)
	if err != nil {
		return nil, api.Applied{}, err
	}
	changes, err := diff(s.Policy.Document, p.stored)
	if err != nil {
		return nil, api.Applied{}, err
	}
	applied := api.Applied{RegistryVersion: s.Version, DryRun: p.DryRun, Changes: changes, Bound: bound, Unbound: unbound}
	applied.ObserveChanges = observing
	applied.Warnings = s.warnOfOrphanedKeys(p.file.Policy, now)
	for _, warning := range p.file.Warnings(policyfile.Environment{Now: now, Current: s.Policy, IsSet: p.isSet}) {
		applied.Warnings = append(applied.Warnings, warning.String())
	}
	applied.Warnings = append(applied.Warnings, s.warnOfAssertedNames(p.file, now)...)
	if p.DryRun || len(changes)+len(bound)+len(unbound) == 0 {
		return nil, applied, nil
	}
	activation := s.activation(key, p.stored, changes)
	applied.RegistryVersion = activation.Version
	return append(chunks(p.stored), activation), applied, nil
}

// checkRolesGainNothing refuses a policy that adds to a role an operator scope which the key could not grant directly.
// Otherwise the right to edit the policy would lead to every other right.
func (s *state) checkRolesGainNothing(key *catalog.Key, next *policyfile.File) error {
	if key.Root {
		return nil
	}
	for i, role := range next.Document.Roles {
		before := s.ScopesOf(&api.Grant{Role: role.Name})
		for j, held := range role.Scopes {
			gained := scope.IsOperator(held) && !before.Has(held)
			if gained && (scope.IsRootOnly(held) || !s.Scopes(key).Has(held)) {
				at := next.Locate(fmt.Sprintf("roles[%d].scopes[%d]", i, j))
				return api.CodeForbidden.Problemf("%s: this key cannot grant %s, and so cannot add it to the role %s", at, held, role.Name)
			}
		}
	}
	return nil
}

// warnOfOrphanedKeys warns of the active keys whose tenant, role or identity rule the next policy removes.
func (s *state) warnOfOrphanedKeys(next *policy.Policy, now time.Time) (warnings []string) {
	orphaned := map[string]int{}
	for _, key := range s.KeysAfter("") {
		switch {
		case key.Status(now) != catalog.Active:
		case s.Policy.Tenants[key.Tenant] && !next.Tenants[key.Tenant]:
			orphaned["tenant "+key.Tenant]++
		case s.Policy.Roles[key.Role] != nil && next.Roles[key.Role] == nil:
			orphaned["role "+key.Role]++
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(orphaned)) {
		warnings = append(warnings, fmt.Sprintf("the %s is removed, so every call of its active keys (%d) is denied", owner, orphaned[owner]))
	}
	hasEnded := func(key *catalog.Key) bool { return key.HasEnded(now) }
	if ending := slices.DeleteFunc(s.KeysWithoutRules(next), hasEnded); len(ending) > 0 {
		warnings = append(warnings, fmt.Sprintf("rules under identity_providers are changed or removed, so the active keys that they gave (%d) "+
			"end at once, with their sub-agents; a holder who still matches a rule gets a new key", len(ending)))
	}
	return warnings
}

// activation returns the policy.applied event that follows a policy's chunks.
func (s *state) activation(key *catalog.Key, stored []byte, changes []api.Change) *events.PolicyApplied {
	sum := sha256.Sum256(stored)
	count := map[string]int{}
	for _, change := range changes {
		count[change.Action]++
	}
	return &events.PolicyApplied{
		Revision: s.revision(key.Actor()), SHA256: hex.EncodeToString(sum[:]),
		Added: count[added], Changed: count[changed], Removed: count[removed], KeepsBindings: !key.Root,
	}
}

// chunks splits a policy into events. It splits only between characters, since each chunk must be valid UTF-8.
func chunks(text []byte) (list []events.Data) {
	for len(text) > 0 {
		end := min(len(text), chunkBytes)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		list = append(list, &events.PolicyChunk{Index: len(list), Text: string(text[:end])})
		text = text[end:]
	}
	return list
}

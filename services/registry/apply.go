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

// chunkBytes leaves room in a commit for text that doubles when it is quoted.
const chunkBytes = 200 << 10

var managePolicy = catalog.Need{Scope: scope.AdminPolicy, Global: true}

// proposal is a policy that has been read and found free of faults.
type proposal struct {
	commands.PolicyChange
	file   *policyfile.File
	stored []byte
	isSet  func(variable string) bool
}

func propose(change commands.PolicyChange, isSet func(string) bool) (*proposal, error) {
	file, err := policyfile.Read(change.Source)
	if err != nil {
		return nil, err
	}
	stored, err := file.Document.JSON()
	if len(stored) > policyfile.MaxBytes {
		return nil, api.CodeTooLarge.Problemf("the policy is larger than %d MiB as JSON", policyfile.MaxBytes>>20)
	}
	return &proposal{PolicyChange: change, file: file, stored: stored, isSet: isSet}, err
}

func (s *state) apply(keyID string, p *proposal, now time.Time) ([]events.Data, api.Applied, error) {
	key, err := s.Authorize(keyID, managePolicy, now)
	if err != nil {
		return nil, api.Applied{}, err
	}
	if seen := p.IfVersion; seen != nil && (*seen < s.PolicyVersion || *seen > s.Version) {
		return nil, api.Applied{}, api.CodePolicyChanged.Problemf(
			"the policy in force is that of registry version %d, not %d; read it, and apply your change to it", s.PolicyVersion, *seen)
	}
	if err := s.checkRolesGainNothing(key, p.file.Policy); err != nil {
		return nil, api.Applied{}, err
	}
	bound, unbound, err := s.bind(key, p.file.Document.Bindings())
	if err != nil {
		return nil, api.Applied{}, err
	}
	changes, err := diff(s.Policy.Document, p.stored)
	if err != nil {
		return nil, api.Applied{}, err
	}
	applied := api.Applied{RegistryVersion: s.Version, DryRun: p.DryRun, Changes: changes, Warnings: s.strandedKeys(p.file.Policy, now)}
	applied.Bound, applied.Unbound = bound, unbound
	for _, warning := range p.file.Warnings(policyfile.Surroundings{Now: now, Current: s.Policy, IsSet: p.isSet}) {
		applied.Warnings = append(applied.Warnings, warning.String())
	}
	applied.Warnings = append(applied.Warnings, s.warnOfAssertedNames(p.file.Policy, now)...)
	if p.DryRun || len(changes)+len(bound)+len(unbound) == 0 {
		return nil, applied, nil
	}
	activation := s.activation(key, p.stored, changes)
	applied.RegistryVersion = activation.Version
	return append(chunks(p.stored), activation), applied, nil
}

// checkRolesGainNothing keeps the right to edit the policy from becoming every other right, by way of a role.
func (s *state) checkRolesGainNothing(key *catalog.Key, next *policy.Policy) error {
	for _, role := range next.Document.Roles {
		before := s.ScopesOf(&api.Grant{Role: role.Name})
		for _, gained := range role.Scopes {
			if !key.Root && scope.IsOperator(gained) && !before.Has(gained) && (scope.IsRootOnly(gained) || !s.Scopes(key).Has(gained)) {
				return api.CodeForbidden.Problemf("this key cannot grant %s, and so cannot add it to the role %s", gained, role.Name)
			}
		}
	}
	return nil
}

// strandedKeys warns of active keys whose tenant or role is being removed.
func (s *state) strandedKeys(next *policy.Policy, now time.Time) (warnings []string) {
	stranded := map[string]int{}
	for _, key := range s.KeysAfter("") {
		switch {
		case key.Status(now) != catalog.Active:
		case s.Policy.Tenants[key.Tenant] && !next.Tenants[key.Tenant]:
			stranded["tenant "+key.Tenant]++
		case s.Policy.Roles[key.Role] != nil && next.Roles[key.Role] == nil:
			stranded["role "+key.Role]++
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(stranded)) {
		warnings = append(warnings, fmt.Sprintf("the %s is removed, so every call of its active keys (%d) is denied", owner, stranded[owner]))
	}
	return warnings
}

func (s *state) activation(key *catalog.Key, stored []byte, changes []api.Change) *events.PolicyApplied {
	sum, count := sha256.Sum256(stored), map[string]int{}
	for _, change := range changes {
		count[change.Action]++
	}
	return &events.PolicyApplied{
		Revision: s.revision(key.Actor()), SHA256: hex.EncodeToString(sum[:]),
		Added: count[added], Changed: count[changed], Removed: count[removed], KeepsBindings: !key.Root,
	}
}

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

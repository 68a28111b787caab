// Package catalog is the registry as any service learns it from the log: the policy, the keys and the freezes.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Snapshot is the registry at one version, but for its keys. Nothing in it ever changes.
type Snapshot struct {
	Version uint64
	Policy  *policy.Policy
	// PolicyVersion is the version at which Policy was applied.
	PolicyVersion uint64
	// Freezes are those in force, oldest first.
	Freezes []*Freeze
	// LossVersion is the version at which the log was last recovered after it had lost commits, or 0.
	LossVersion uint64
}

// Freeze is a freeze in force.
type Freeze struct {
	*events.FreezeSet
	CreatedAt time.Time
}

// Catalog folds the registry's events.
type Catalog struct {
	Snapshot

	// rulesVersion is the last version that changed the policy, or a freeze of all tenants.
	rulesVersion uint64
	// freezeVersions holds, by tenant, the last version that changed a freeze in that tenant alone.
	freezeVersions map[string]uint64
	// lostAt is when the log was last recovered with a loss.
	lostAt   time.Time
	chunks   []byte
	keys     []*Key
	byID     map[string]int
	bySecret map[string]int
	bySignIn map[string][]int
}

// New returns the catalog of an empty log, whose policy allows nothing.
func New() *Catalog {
	return &Catalog{
		Snapshot: Snapshot{Policy: policy.New(&policy.Document{Version: 1})},
		byID:     map[string]int{}, bySecret: map[string]int{}, bySignIn: map[string][]int{},
		freezeVersions: map[string]uint64{},
	}
}

// Clone returns a catalog that can be folded further by itself.
func (c *Catalog) Clone() *Catalog {
	clone := *c
	clone.Freezes, clone.chunks, clone.keys = slices.Clone(c.Freezes), slices.Clone(c.chunks), slices.Clone(c.keys)
	clone.byID, clone.bySecret, clone.bySignIn = maps.Clone(c.byID), maps.Clone(c.bySecret), map[string][]int{}
	clone.freezeVersions = maps.Clone(c.freezeVersions)
	for email, keys := range c.bySignIn {
		clone.bySignIn[email] = slices.Clone(keys)
	}
	return &clone
}

// Observe folds a commit, if it is the registry's.
func (c *Catalog) Observe(commit *events.Commit) error {
	if commit.Subject != events.Registry.Subject() {
		return nil
	}
	return commit.Each(c.Fold)
}

// Fold folds an event, if it is the registry's.
func (c *Catalog) Fold(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.PolicyChunk:
		if data.Index == 0 {
			c.chunks = nil
		}
		c.chunks = append(c.chunks, data.Text...)
	case *events.PolicyApplied:
		return c.activate(data)
	case *events.KeyCreated:
		c.Version = data.Version
		c.byID[data.KeyID], c.bySecret[data.SecretSHA256] = len(c.keys), len(c.keys)
		if email := strings.ToLower(data.User); data.SignIn {
			c.bySignIn[email] = append(c.bySignIn[email], len(c.keys))
		}
		c.keys = append(c.keys, &Key{KeyCreated: data, CreatedAt: event.Time})
	case *events.KeyRevoked:
		c.Version = data.Version
		if at, known := c.byID[data.KeyID]; known {
			revoked := *c.keys[at]
			revoked.RevokedVersion, revoked.voided = data.Version, data.VoidsTokensAndVotes
			c.keys[at] = &revoked
		}
	case *events.LogRecovered:
		c.suspendKeys(data, event.Time)
	case *events.KeyConfirmed:
		c.confirmKey(data)
	case *events.KeySignedOut:
		c.foldSignOut(data, event.Time)
	case *events.FreezeSet:
		c.noteFreezeChange(data.Version, data.Tenant, data.VoidsTenantOnly)
		c.Freezes = append(c.Freezes, &Freeze{data, event.Time}) // a snapshot never sees past its own length
	case *events.FreezeLifted:
		c.noteFreezeChange(data.Version, data.Tenant, data.VoidsTenantOnly)
		c.Freezes = slices.DeleteFunc(slices.Clone(c.Freezes), func(freeze *Freeze) bool { return freeze.FreezeID == data.FreezeID })
	}
	return nil
}

func (c *Catalog) noteFreezeChange(version uint64, tenant string, tenantOnly bool) {
	c.Version = version
	if tenantOnly {
		c.freezeVersions[tenant] = version
	} else {
		c.rulesVersion = version
	}
}

func (c *Catalog) activate(applied *events.PolicyApplied) error {
	if sum := sha256.Sum256(c.chunks); hex.EncodeToString(sum[:]) != applied.SHA256 {
		return fmt.Errorf("the policy of registry version %d does not match its hash", applied.Version)
	}
	loaded, err := policy.Load(c.chunks)
	if err != nil {
		return err
	}
	c.Policy, c.chunks = loaded, nil
	c.Version, c.PolicyVersion, c.rulesVersion = applied.Version, applied.Version, applied.Version
	return nil
}

// Voids reports whether the registry has changed, since a call was judged, in a way that could alter the judgement.
// Asked at the judgement's place in the log, every service gets the same answer. A new key, another key's end and
// another tenant's freeze void nothing, so that none of them can hold up decisions.
func (c *Catalog) Voids(call *events.Call) bool {
	key := c.Key(call.KeyID)
	return call.RegistryVersion < c.rulesVersion || key == nil || key.RevokedVersion != 0 || call.RegistryVersion < c.freezeVersions[key.Tenant]
}

// Stopping returns the first freeze that stops a call, or nil.
func (s Snapshot) Stopping(call *events.Call) *Freeze {
	if len(s.Freezes) == 0 {
		return nil
	}
	server := ""
	if tool := s.Policy.Tools[call.Tool]; tool != nil {
		server = tool.MCPServer
	}
	for _, freeze := range s.Freezes {
		if stops(&freeze.FreezeTarget, call, server) {
			return freeze
		}
	}
	return nil
}

func stops(target *api.FreezeTarget, call *events.Call, server string) bool {
	is := policy.IsUnsetOr
	return is(target.Tenant, call.Tenant) && is(target.Agent, call.Agent) && is(target.User, call.User) &&
		is(target.Customer, call.Customer) && is(target.KeyID, call.KeyID) && is(target.RunID, call.RunID) &&
		is(target.Tool, call.Tool) && is(target.Model, call.Model) && is(target.MCPServer, server) &&
		is(target.TaskID, call.TaskID) && is(target.MerchantID, call.Purchase.MerchantID)
}

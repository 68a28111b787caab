package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// ErrBadKey is the one answer for a key that is unknown, expired, suspended or revoked.
var ErrBadKey = api.CodeUnauthorized.Problemf("the key is missing, unknown, expired, suspended or revoked; send it as Authorization: Bearer <secret>")

// Key is a key at one registry version. It never changes; a revocation or a sign-out replaces it.
type Key struct {
	*events.KeyCreated
	CreatedAt time.Time
	// RevokedVersion is 0 unless the key is revoked.
	RevokedVersion uint64
	// Suspended is set from a recovery until an operator confirms the key.
	Suspended bool
	// voided is set if its revocation has also ended its tokens and votes.
	voided bool
	// signOuts holds the last of its sessions in the console that have been ended, oldest first.
	signOuts []signOut
}

// The statuses of a key.
const (
	Active    = "active"
	Expired   = "expired"
	Revoked   = "revoked"
	Suspended = "suspended"
)

// Status says whether the key can be used.
func (k *Key) Status(now time.Time) string {
	switch {
	case k.RevokedVersion != 0:
		return Revoked
	case !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt):
		return Expired
	case k.Suspended:
		return Suspended
	default:
		return Active
	}
}

// Describe is the key as the API shows it.
func (k *Key) Describe(now time.Time) api.Key {
	return api.Key{KeyID: k.KeyID, Grant: k.Grant, Root: k.Root, Status: k.Status(now), CreatedBy: k.By.KeyID, CreatedAt: k.CreatedAt, ExpiresAt: k.ExpiresAt}
}

// Actor is the key as an event names it.
func (k *Key) Actor() events.Actor { return events.Actor{KeyID: k.KeyID, User: k.User} }

// Stated is a call with only what the key itself says of whom it is for.
func (k *Key) Stated() *events.Call {
	agent, _, _ := strings.Cut(k.Agent, "@")
	return &events.Call{
		CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: k.KeyID}, Tenant: k.Tenant},
		Role:    k.Role, Team: k.Team, Workspace: k.Workspace, User: k.User, Customer: k.Customer, Agent: agent,
	}
}

// Call says who asks for what, as this version of the registry sees it.
func (s Snapshot) Call(key *Key, intent *api.Intent, metering events.Metering) *events.Call {
	call := key.call(intent)
	call.Metering, call.RegistryVersion = metering, s.Version
	call.Asserted = s.Asserted(key, call)
	return call
}

// Asserted returns which names in a key's call rest on the caller's word alone.
func (s Snapshot) Asserted(key *Key, call *events.Call) events.Asserted {
	asserted := events.Asserted{
		User: call.User != "" && key.User == "", Customer: call.Customer != "" && key.Customer == "",
		Workspace: call.Workspace != "" && key.Workspace == "", Agent: call.Agent != "" && key.Agent == "",
		Model: call.Model != "" && call.Tool != "" && !call.Metering.HidesArguments(),
	}
	if asserted == (events.Asserted{}) || s.Scopes(key).Has(scope.AssertUser) {
		return events.Asserted{}
	}
	return asserted
}

// call lets whatever the key states win over what the intent claims.
func (k *Key) call(intent *api.Intent) *events.Call {
	call := &events.Call{
		CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: k.KeyID, IntentID: intent.IntentID}, Tenant: k.Tenant, RunID: cmp.Or(k.RunID, intent.RunID)},
		Role:    k.Role, Team: k.Team, ServiceAccount: k.ServiceAccount,
		User: cmp.Or(k.User, intent.User), Workspace: cmp.Or(k.Workspace, intent.Workspace), Customer: cmp.Or(k.Customer, intent.Customer),
		Agent: intent.Agent.ID, AgentVersion: intent.Agent.Version, PromptVersion: intent.PromptVersion, Model: intent.Model,
		Tool: intent.Tool, ClaimedSchemaHash: intent.SchemaHash,
		Operation: intent.Operation, MaxOutputTokens: intent.MaxOutputTokens, WithTools: intent.WithTools,
	}
	if intent.InputTokens != nil {
		call.InputTokens = *intent.InputTokens
	}
	if id, version, _ := strings.Cut(k.Agent, "@"); id != "" {
		if version != "" || cmp.Or(intent.Agent.ID, id) != id {
			call.AgentVersion = version
		}
		call.Agent = id
	}
	return call
}

// Sees reports whether the key may know of things in a tenant.
func (k *Key) Sees(tenant string) bool { return k.Tenant == "" || k.Tenant == tenant }

// Key returns a key, usable or not, or nil.
func (c *Catalog) Key(id string) *Key { return c.at(c.byID, id) }

// KeyWithSecret returns the key, usable or not, whose secret has this hash, or nil.
func (c *Catalog) KeyWithSecret(hash string) *Key { return c.at(c.bySecret, hash) }

func (c *Catalog) at(index map[string]int, name string) *Key {
	if at, known := index[name]; known {
		return c.keys[at]
	}
	return nil
}

// SignInKey returns the oldest active key with which a person may sign in, or nil. So a later key cannot take them elsewhere.
func (c *Catalog) SignInKey(email string, now time.Time) *Key {
	for _, at := range c.bySignIn[strings.ToLower(email)] {
		if key := c.keys[at]; key.Status(now) == Active {
			return key
		}
	}
	return nil
}

// KeysAfter returns the keys created after the one with this id, or all of them for "". It is valid until the next Fold.
func (c *Catalog) KeysAfter(id string) []*Key {
	if at, known := c.byID[id]; known {
		return c.keys[at+1:]
	}
	return c.keys
}

// Usable returns a key that is active, or ErrBadKey.
func (c *Catalog) Usable(id string, now time.Time) (*Key, error) {
	key := c.Key(id)
	if key == nil || key.Status(now) != Active {
		return nil, ErrBadKey
	}
	return key, nil
}

// ScopesOf returns a grant's own scopes and its role's. If its role has left the policy it has none at all,
// since the role's blocks and conditions have gone too.
func (s Snapshot) ScopesOf(grant *api.Grant) scope.Set {
	if grant.Role == "" {
		return grant.Scopes
	}
	role := s.Policy.Roles[grant.Role]
	switch {
	case role == nil:
		return nil
	case len(grant.Scopes) == 0:
		return role.Scopes
	default:
		return slices.Concat(role.Scopes, grant.Scopes)
	}
}

// Scopes returns what a key holds now.
func (s Snapshot) Scopes(key *Key) scope.Set {
	if key.Root {
		return scope.All
	}
	return s.ScopesOf(&key.Grant)
}

// Need is what an operation asks of a key.
type Need struct {
	// Scope is an operator scope, or "" for none.
	Scope string
	// Global is set for what concerns every tenant, and so needs a key that has none.
	Global bool
}

// Authorize returns a usable key that meets a need, or the *api.Problem to answer with.
func (c *Catalog) Authorize(keyID string, need Need, now time.Time) (*Key, error) {
	key, err := c.Usable(keyID, now)
	switch {
	case err != nil:
		return nil, err
	case need.Scope != "" && !c.Scopes(key).Has(need.Scope):
		return nil, api.CodeForbidden.Problemf("this needs a key with the scope %s", need.Scope)
	case key.Agent != "" && scope.RaisesLimits(need.Scope):
		return nil, api.CodeForbidden.Problemf("an agent's key cannot use %s, whatever its role says", need.Scope)
	case need.Global && key.Tenant != "":
		return nil, api.CodeForbidden.Problemf("this concerns every tenant, and needs a key that is not confined to one")
	}
	return key, nil
}

// Allows reports whether a key could use an operator scope.
func (c *Catalog) Allows(key *Key, operatorScope string) bool {
	return c.Scopes(key).Has(operatorScope) && (key.Agent == "" || !scope.RaisesLimits(operatorScope))
}

// OverseesSpending reports whether a key may look at all the tasks, tokens and exceptions of the tenants that it sees.
func (c *Catalog) OverseesSpending(key *Key) bool {
	return c.Allows(key, scope.AdminTasks) || c.Allows(key, scope.AdminReconcile) || c.Allows(key, scope.AdminAudit)
}

// SpendingOverseer returns the tenant, or "" for all, whose tasks, tokens or exceptions a key may list.
func (c *Catalog) SpendingOverseer(keyID, asked string, now time.Time) (tenant string, err error) {
	key, err := c.Usable(keyID, now)
	if err != nil {
		return "", err
	} else if !c.OverseesSpending(key) {
		return "", api.CodeForbidden.Problemf("this needs a key with the scope %s, %s or %s", scope.AdminTasks, scope.AdminReconcile, scope.AdminAudit)
	}
	return VisibleTenant(key.Tenant, asked)
}

// ErrNoSuchTenant answers a key that asks about a tenant other than its own.
var ErrNoSuchTenant = api.CodeNotFound.Problemf("there is no such tenant")

// VisibleTenant returns the tenant that a list covers when a key of keyTenant asks about another. Empty means all tenants, in all three.
func VisibleTenant(keyTenant, asked string) (string, error) {
	if keyTenant != "" && asked != "" && asked != keyTenant {
		return "", ErrNoSuchTenant
	}
	return cmp.Or(keyTenant, asked), nil
}

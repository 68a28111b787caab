package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/registry/internal/access"
)

// maxKeysPerAccessPage limits the keys that one page looks at, which bounds the time for which it holds the lock.
const maxKeysPerAccessPage = 20_000

// accessCursor says where a page starts. A position counts entries of the policy, so it holds for only one version of it.
type accessCursor struct {
	access.Position
	PolicyVersion uint64 `json:"p"`
}

// accessRequest is an authorized question, with all that it takes to answer it outside the lock.
type accessRequest struct {
	commands.AccessQuestion
	registry *access.Registry
	from     access.Position
	// connections are the user's, on the first page of a question about one.
	connections []api.AccessConnection
}

// prepareAccess authorizes a question about access, and collects the keys for one page of its answer.
func (s *state) prepareAccess(keyID string, asked commands.AccessQuestion, now time.Time) (*accessRequest, error) {
	asker, err := s.Authorize(keyID, catalog.Need{Scope: scope.AdminAudit}, now)
	if err != nil {
		return nil, err
	}
	tenant, tenantErr := asked.TenantFor(asker.Tenant)
	cursor, cursorErr := commands.After[accessCursor](asked.Page)
	switch err := cmp.Or(ident.Check("tool", asked.Tool), ident.Check("user", asked.User), tenantErr, cursorErr); {
	case !s.ExplainsOthers(asker):
		return nil, api.CodeForbidden.Problemf("an agent's key cannot ask who has access, whatever its scopes")
	case err != nil:
		return nil, err
	case (asked.Tool == "") == (asked.User == ""):
		return nil, api.CodeInvalid.Problemf("name either a tool or a user")
	case tenant != "" && !s.Policy.Tenants[tenant]:
		return nil, catalog.ErrNoSuchTenant
	case asked.Cursor != "" && cursor.PolicyVersion != s.PolicyVersion:
		return nil, api.CodeConflict.Problemf("the policy has changed since the first page; start again without a cursor")
	}

	rules := &state{Catalog: &catalog.Catalog{Snapshot: s.Snapshot}}
	registry := &access.Registry{Catalog: rules.Catalog, Tenant: tenant, Confined: asker.Tenant != "", MayCreate: rules.mayCreate, Now: now}
	seen := 0
	for _, key := range s.KeysSince(max(cursor.Key, 1) - 1) {
		if seen == maxKeysPerAccessPage {
			registry.NextKey = key.Version
			break
		}
		seen++
		if registry.Covers(key.Tenant) && key.Status(now) == catalog.Active {
			registry.Keys = append(registry.Keys, key)
		}
	}
	request := &accessRequest{AccessQuestion: asked, registry: registry, from: cursor.Position}
	if asked.User != "" && asked.Cursor == "" {
		request.connections = s.connectedAccounts(registry, asked.User, now)
	}
	return request, nil
}

func (s *state) connectedAccounts(visible *access.Registry, user string, now time.Time) (found []api.AccessConnection) {
	user = api.CanonicalUser(user)
	for connection := range s.Connections() {
		if api.CanonicalUser(connection.User) == user && visible.Covers(connection.Tenant) && s.ClosingCause(connection, now) == "" {
			found = append(found, api.AccessConnection{Tenant: connection.Tenant, Server: connection.ServerID})
		}
	}
	slices.SortFunc(found, func(a, b api.AccessConnection) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Server, b.Server))
	})
	return slices.Compact(found)
}

// mayCreate reports whether createKey would accept a grant, and completes it in the same way. It reads only the policy.
func (s *state) mayCreate(creator *catalog.Key, grant *api.Grant) bool {
	return inherit(grant, creator) == nil && s.checkGrant(grant) == nil && s.checkNoStronger(grant, creator) == nil
}

// answer returns the page. It needs no lock.
func (r *accessRequest) answer() (answered api.Access, err error) {
	answered = api.Access{Tool: r.Tool, User: r.User, RegistryVersion: r.registry.Version}
	var next *access.Position
	if r.Tool != "" {
		answered.Items, next, err = access.ForTool(r.registry, r.Tool, r.from, r.Limit)
	} else {
		answered.Items, next = access.ForUser(r.registry, r.User, r.from, r.Limit)
	}
	if r.User != "" && r.Cursor == "" {
		answered.Person = access.Person(r.registry, r.User)
		answered.Person.Connections = r.connections
	}
	if next != nil {
		answered.NextCursor = commands.CursorAt(accessCursor{Position: *next, PolicyVersion: r.registry.PolicyVersion})
	}
	return answered, err
}

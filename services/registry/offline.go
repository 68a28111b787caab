package registry

import (
	"errors"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
)

// OfflineRootKey is the id of the root key in an OfflineCatalog.
const OfflineRootKey = "key_root"

// OfflineCatalog returns the catalog of a new registry to which the root key has applied a valid policy.
func OfflineCatalog(document *policy.Document) (*catalog.Catalog, error) {
	s := newState()
	log := memlog.New(time.Unix(0, 0)).Join(events.Registry, s)
	adopted, err := s.adoptRoot(credentials{keyID: OfflineRootKey}, log.Now())
	if err != nil {
		return nil, err
	}
	if err := log.Record(adopted...); err != nil {
		return nil, err
	}
	return s.Catalog, (&Offline{state: s, log: log}).ApplyPolicy(document)
}

// Offline runs the registry's rules over a log in memory, for tests of a policy.
type Offline struct {
	state *state
	log   *memlog.Writer
}

// NewOffline joins a log, with a state that starts from an OfflineCatalog and then owns it.
func NewOffline(log *memlog.Log, start *catalog.Catalog) *Offline {
	s := newState()
	s.Catalog = start
	return &Offline{state: s, log: log.Join(events.Registry, s)}
}

// ApplyPolicy puts a valid policy in force with the root key's authority.
func (o *Offline) ApplyPolicy(document *policy.Document) error {
	stored, err := document.JSON()
	if err != nil {
		return err
	}
	applied := append(chunks(stored), o.state.activation(o.state.Key(OfflineRootKey), stored, nil))
	return o.log.Record(applied...)
}

// RevokeKey revokes a key and its descendants with the root key's authority.
func (o *Offline) RevokeKey(keyID string) error {
	revoked, rest, err := o.state.revokeKey(OfflineRootKey, catalog.Revocation{KeyID: keyID}, o.log.Now())
	for err == nil && len(revoked) > 0 {
		err = o.log.Record(revoked...)
		revoked = o.state.revokeMore(rest, o.log.Now())
	}
	return err
}

// CreateKey creates a key with the root key's authority, and returns its id.
func (o *Offline) CreateKey(grant api.Grant) (keyID string, err error) {
	creds := credentials{keyID: ident.New("key_"), secretSHA256: ident.HashSecret(ident.NewSecret())}
	created, err := o.state.createKey(OfflineRootKey, api.KeyRequest{Grant: grant}, creds, o.log.Now())
	if err != nil {
		return "", err
	}
	return created.KeyID, o.log.Record(created)
}

// CreateMember creates the key of a person whom an identity provider puts in groups, which are written as approvers are.
// It skips the provider's rules, because a test has no token for them to read.
func (o *Offline) CreateMember(grant api.Grant, groups []string) (keyID string, err error) {
	created := &events.KeyCreated{Revision: o.state.revision(events.Actor{}), KeyID: ident.New("key_"), Grant: grant}
	for _, entry := range groups {
		provider, group := o.state.Policy.ApproverGroup(entry)
		if provider == nil {
			return "", fmt.Errorf("%s is no group of an identity provider; write it as under approvers, such as group:finance", entry)
		}
		if !policy.IsUnsetOr(created.Identity.Person.Issuer, provider.Issuer) {
			return "", errors.New("one person's groups must all be of one identity provider")
		}
		created.Identity.Person = api.Subject{Issuer: provider.Issuer, ID: grant.User}
		created.Identity.Groups = append(created.Identity.Groups, group)
	}
	return created.KeyID, o.log.Record(created)
}

// CreateKeyForPerson creates the key of a workload that acts for a person. Like CreateMember, it skips the rules.
func (o *Offline) CreateKeyForPerson(workload, person api.Grant) (keyID string, err error) {
	if err := checkGrantIDs(&workload); err != nil {
		return "", err
	}
	const issuer = "policy-test"
	actor := identity.Entitlement{Grant: workload, Identity: api.Identity{Workload: api.Subject{Issuer: issuer, ID: workload.Agent}}}
	subject := identity.Entitlement{Grant: person, Identity: api.Identity{Person: api.Subject{Issuer: issuer, ID: person.User}}}
	both := actor.ActingFor(subject)
	created := &events.KeyCreated{Revision: o.state.revision(events.Actor{}), KeyID: ident.New("key_"), Grant: both.Grant, Identity: both.Identity}
	return created.KeyID, o.log.Record(created)
}

// Delegate creates a sub-agent's key with its parent's authority, and returns its id.
func (o *Offline) Delegate(parentKeyID string, request api.DelegationRequest) (keyID string, err error) {
	created, key, err := o.state.delegate(parentKeyID, request, newCredentials(ident.NewSecret()), o.log.Now())
	if err != nil {
		return "", err
	}
	return key.KeyID, o.log.Record(created...)
}

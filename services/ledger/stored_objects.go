package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxStoredObjects bounds the ids that are remembered for one tenant: so many of responses and their items, and so many
	// lasting ones. Past it, the tenant's oldest is forgotten.
	MaxStoredObjects = 1_000_000
	// StoredResponseLifetime is how long the ids of a response and its items are remembered. OpenAI keeps them for as long.
	StoredResponseLifetime = 30 * 24 * time.Hour
)

// storedObjects knows which tenant each of the objects that providers keep belongs to.
type storedObjects struct {
	byDigest map[string]storedObject
	// byAge has the digests of each tenant's objects, oldest first.
	byAge map[storedGroup][]string
}

type storedObject struct {
	tenant, model string
	tokens        int64
	lasting       bool
	seenAt        time.Time
}

type storedGroup struct {
	tenant  string
	lasting bool
}

func newStoredObjects() storedObjects {
	return storedObjects{byDigest: map[string]storedObject{}, byAge: map[storedGroup][]string{}}
}

// add gives a call's tenant the objects that have no owner yet.
func (s *storedObjects) add(call *events.Call, objects []events.StoredObject, now time.Time) {
	for _, object := range objects {
		if _, owned := s.byDigest[object.Digest]; owned {
			continue
		}
		group := storedGroup{call.Tenant, object.Lasting}
		s.byDigest[object.Digest] = storedObject{call.Tenant, call.Model, object.Tokens, object.Lasting, now}
		s.byAge[group] = append(s.byAge[group], object.Digest)
		s.forgetOld(group, now)
	}
}

func (s *storedObjects) forgetOld(group storedGroup, now time.Time) {
	digests := s.byAge[group]
	for len(digests) > MaxStoredObjects || (!group.lasting && now.Sub(s.byDigest[digests[0]].seenAt) > StoredResponseLifetime) {
		delete(s.byDigest, digests[0])
		digests[0], digests = "", digests[1:]
	}
	s.byAge[group] = digests
}

// owner tells a tenant whose an object is, and nothing else about another's.
func (s *storedObjects) owner(digest, tenant string) commands.StoredOwner {
	object, owned := s.byDigest[digest]
	if !owned || object.tenant != tenant {
		return commands.StoredOwner{Foreign: owned}
	}
	return commands.StoredOwner{Own: true, Lasting: object.lasting, Model: object.model, Tokens: object.tokens}
}

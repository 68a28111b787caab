package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxStoredObjects limits the object ids that are remembered for one tenant. It applies separately to responses and
	// their items, and to persistent objects such as files. Beyond it, the tenant's oldest id is forgotten.
	//remit:limit Models | count | Ids of responses and their items remembered for a tenant | Its oldest is forgotten
	//remit:limit Models | count | Other stored ids remembered for a tenant | Its oldest is forgotten
	MaxStoredObjects = 1_000_000
	// StoredResponseLifetime limits how long the ids of a response and its items are remembered. OpenAI keeps them as
	// long.
	//remit:limit Models | duration | The time that the id of a response or its item is remembered | It is forgotten
	StoredResponseLifetime = 30 * 24 * time.Hour
)

// storedObjects records which tenant owns each object that a model provider stores, so that the model proxy can stop
// one tenant from using another's. An object is known only by the digest of its id.
type storedObjects struct {
	byDigest map[string]storedObject
	// byAge lists the digests in each group, oldest first.
	byAge map[storedGroup][]string
}

type storedObject struct {
	tenant, model string
	tokens        int64
	persistent    bool
	seenAt        time.Time
}

// storedGroup is the set of objects to which MaxStoredObjects applies.
type storedGroup struct {
	tenant     string
	persistent bool
}

func newStoredObjects() storedObjects {
	return storedObjects{byDigest: map[string]storedObject{}, byAge: map[storedGroup][]string{}}
}

// add makes the call's tenant the owner of each object that has no owner yet.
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

// forgetOld drops a group's excess and expired objects. It runs just after an object was added, so the group never
// empties.
func (s *storedObjects) forgetOld(group storedGroup, now time.Time) {
	digests := s.byAge[group]
	for len(digests) > MaxStoredObjects || (!group.persistent && now.Sub(s.byDigest[digests[0]].seenAt) > StoredResponseLifetime) {
		delete(s.byDigest, digests[0])
		digests[0] = ""
		digests = digests[1:]
	}
	s.byAge[group] = digests
}

// owner describes an object to a tenant. About another tenant's object it reveals only that it has an owner.
func (s *storedObjects) owner(digest, tenant string) commands.StoredOwner {
	object, owned := s.byDigest[digest]
	if !owned || object.tenant != tenant {
		return commands.StoredOwner{Foreign: owned}
	}
	return commands.StoredOwner{Own: true, Lasting: object.persistent, Model: object.model, Tokens: object.tokens}
}

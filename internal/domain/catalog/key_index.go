package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/remit-gateway/remit/events"
)

// minRemovalsToCompact keeps a small index from being copied at every removal.
const minRemovalsToCompact = 1024

// keyIndex holds the keys that have not been forgotten, and their secrets.
type keyIndex struct {
	// keys is in order of creation.
	keys      []*Key
	lastPlace uint64
	byID      map[string]*Key

	// These hold key ids: by the hash of the secret that a key was created with, by the lower-case email of the keys that
	// allow signing in, and by the key that delegated them.
	bySecret map[string]string
	bySignIn map[string][]string
	children map[string][]string

	// renewals holds the secrets that keys were given later, by their hashes. renewalsOf holds them by key id, oldest
	// first, and renewalCounts counts them by tenant.
	renewals      map[string]*events.KeyRenewed
	renewalsOf    map[string][]*events.KeyRenewed
	renewalCounts map[string]int

	// removals counts the keys and secrets that have been removed since the maps were made.
	removals int
}

// Key returns the key with this id, whatever its status. It returns nil if there is none, or if it has been forgotten.
func (x *keyIndex) Key(id string) *Key { return x.byID[id] }

// KeyWithSecret returns the key whose secret has this hash, whatever the status of either, or nil.
func (x *keyIndex) KeyWithSecret(hash string) *Key {
	if renewal := x.renewals[hash]; renewal != nil {
		return x.Key(renewal.KeyID)
	}
	return x.Key(x.bySecret[hash])
}

// KeysAfter returns the keys created after the one with this id, oldest first. For "" or an unknown id it returns all
// keys. The slice is valid until the next Fold.
func (x *keyIndex) KeysAfter(id string) []*Key {
	if key := x.Key(id); key != nil {
		return x.keys[x.indexOf(key)+1:]
	}
	return x.keys
}

// KeysSince is like KeysAfter for the keys created after a registry version. That makes a cursor which stays valid when
// its key is forgotten.
func (x *keyIndex) KeysSince(version uint64) []*Key {
	return x.keys[sort.Search(len(x.keys), func(i int) bool { return x.keys[i].Version > version }):]
}

func (x *keyIndex) indexOf(key *Key) int {
	at, _ := slices.BinarySearchFunc(x.keys, key.place, func(other *Key, place uint64) int { return cmp.Compare(other.place, place) })
	return at
}

func (x *keyIndex) add(key *Key) {
	x.lastPlace++
	key.place = x.lastPlace
	x.keys = append(x.keys, key)
	x.byID[key.KeyID] = key
	if key.SecretSHA256 != "" {
		x.bySecret[key.SecretSHA256] = key.KeyID
	}
	if key.SignIn {
		email := strings.ToLower(key.User)
		x.bySignIn[email] = append(x.bySignIn[email], key.KeyID)
	}
	if key.IsDelegated() {
		x.children[key.ParentKeyID] = append(x.children[key.ParentKeyID], key.KeyID)
	}
}

// update replaces a key with a changed copy. It does nothing for an unknown id.
func (x *keyIndex) update(id string, change func(*Key)) {
	if key := x.Key(id); key != nil {
		changed := *key
		change(&changed)
		x.keys[x.indexOf(key)] = &changed
		x.byID[id] = &changed
	}
}

// forget removes keys, and those that they have delegated.
func (x *keyIndex) forget(keyIDs []string) {
	var indexes []int
	for next := slices.Clone(keyIDs); len(next) > 0; next = next[1:] {
		key := x.Key(next[0])
		if key == nil {
			continue
		}
		indexes = append(indexes, x.indexOf(key))
		next = append(next, x.children[key.KeyID]...)
		delete(x.children, key.KeyID)
		delete(x.byID, key.KeyID)
		delete(x.bySecret, key.SecretSHA256)
		unlist(x.bySignIn, strings.ToLower(key.User), key.KeyID)
		unlist(x.children, key.ParentKeyID, key.KeyID)
		x.dropRenewals(key.KeyID, len(x.renewalsOf[key.KeyID]))
	}
	for _, at := range indexes {
		x.keys[at] = nil
	}
	x.keys = slices.DeleteFunc(x.keys, func(key *Key) bool { return key == nil })

	// A map keeps the memory of its largest size. Copying after as many removals as there are entries costs a constant for
	// each removal.
	x.removals += len(indexes)
	if x.removals >= max(len(x.keys)+len(x.renewals), minRemovalsToCompact) {
		*x = x.copy()
		x.removals = 0
	}
}

// unlist removes a key's id from one of the lists in a map, and the list once it is empty.
func unlist(lists map[string][]string, name, keyID string) {
	lists[name] = slices.DeleteFunc(lists[name], func(listed string) bool { return listed == keyID })
	if len(lists[name]) == 0 {
		delete(lists, name)
	}
}

// copy returns an index that shares nothing mutable with this one, and is no larger than its contents need. It avoids
// maps.Clone, which keeps a map's capacity.
func (x *keyIndex) copy() keyIndex {
	return keyIndex{
		keys:          slices.Clone(x.keys),
		lastPlace:     x.lastPlace,
		byID:          maps.Collect(maps.All(x.byID)),
		bySecret:      maps.Collect(maps.All(x.bySecret)),
		bySignIn:      copyLists(x.bySignIn),
		children:      copyLists(x.children),
		renewals:      maps.Collect(maps.All(x.renewals)),
		renewalsOf:    copyLists(x.renewalsOf),
		renewalCounts: maps.Collect(maps.All(x.renewalCounts)),
		removals:      x.removals,
	}
}

func copyLists[Item any](lists map[string][]Item) map[string][]Item {
	copied := make(map[string][]Item, len(lists))
	for name, list := range lists {
		copied[name] = slices.Clone(list)
	}
	return copied
}

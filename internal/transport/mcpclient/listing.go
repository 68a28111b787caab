package mcpclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// Bounds on one of a server's lists.
const (
	MaxPages           = 1000
	MaxListBytes       = 32 << 20
	MaxDefinitionBytes = 256 << 10
	listPatience       = 30 * time.Second
)

// Kind is one of a server's lists.
type Kind struct {
	Method string
	// Field holds the items, and Key names each.
	Field, Key string
	capability string
}

// The kinds.
var (
	Tools     = Kind{"tools/list", "tools", "name", "tools"}
	Prompts   = Kind{"prompts/list", "prompts", "name", "prompts"}
	Resources = Kind{"resources/list", "resources", "uri", "resources"}
	Templates = Kind{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources"}
)

// Definition is an item of a list.
type Definition struct {
	Name string
	// JSON is all of it but its _meta, in canonical form. Hash is of that.
	JSON json.RawMessage
	Hash string
}

// HashOf is the hash by which a definition is pinned.
func HashOf(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func (k Kind) define(members map[string]json.RawMessage) (*Definition, error) {
	d := new(Definition)
	delete(members, "_meta")
	if jsonv2.Unmarshal(members[k.Key], &d.Name) != nil || d.Name == "" {
		return nil, fmt.Errorf("an item has no %s", k.Key)
	}
	var err error
	if d.JSON, err = arguments.Canonical(encode(members)); err != nil || len(d.JSON) > MaxDefinitionBytes {
		return nil, fmt.Errorf("%.100q is malformed, or larger than %d KiB", d.Name, MaxDefinitionBytes>>10)
	}
	d.Hash = HashOf(d.JSON)
	return d, nil
}

// Listing is a list as a server gave it. It never changes.
type Listing struct {
	// Version is the one that the server reports.
	Version string
	Items   []*Definition
	// Fault is set if the list may lack something.
	Fault error

	byName  map[string]*Definition
	askedAt time.Time
}

// Find returns the item with a name, or nil.
func (l *Listing) Find(name string) *Definition { return l.byName[name] }

// add takes an item once. Of two that differ under one name, either could be the one that runs, so neither is found.
func (l *Listing) add(d *Definition) {
	switch earlier, known := l.byName[d.Name]; {
	case !known:
		l.Items, l.byName[d.Name] = append(l.Items, d), d
	case earlier != nil && earlier.Hash != d.Hash:
		l.byName[d.Name], l.Fault = nil, fmt.Errorf("%.100q is listed twice, in different forms", d.Name)
	}
}

func (l *link) fetch(kind Kind) (*Listing, error) {
	ctx, cancel := context.WithTimeout(l.life, listPatience)
	defer cancel()
	listing := &Listing{Version: l.Version, byName: map[string]*Definition{}, askedAt: time.Now()}
	if l.Capabilities[kind.capability] == nil && kind != Tools { // some servers have tools without saying so
		return listing, nil
	}
	params, cursors, size := map[string]any{}, map[string]bool{}, 0
	for {
		result, err := l.do(ctx, &Call{Method: kind.Method, Params: params})
		var cursor *string
		if size += len(result); err == nil {
			cursor, err = listing.addPage(kind, result)
		}
		switch {
		case err != nil && len(cursors) == 0 && (l.Capabilities[kind.capability] != nil || errors.Is(err, ErrNotRun)), errors.Is(err, errLinkLost):
			return nil, err
		case err != nil:
			listing.Fault = err
		case cursor == nil:
		case cursors[*cursor] && *cursor == "": // it is a valid cursor, but some servers mean that there is none
		case cursors[*cursor]:
			listing.Fault = errors.New("it gave the same cursor twice")
		case len(cursors)+1 >= MaxPages || size > MaxListBytes:
			listing.Fault = fmt.Errorf("it has more than %d pages, or %d MiB", MaxPages, MaxListBytes>>20)
		default:
			cursors[*cursor], params["cursor"] = true, *cursor
			continue
		}
		return listing, nil
	}
}

func (l *Listing) addPage(kind Kind, result json.RawMessage) (cursor *string, err error) {
	page := loosejson.Members(result)
	var items []json.RawMessage
	if jsonv2.Unmarshal(page[kind.Field], &items) != nil {
		return nil, fmt.Errorf("its answer has no list of %s", kind.Field)
	}
	l.Version = cmp.Or(versionInMeta(page["_meta"]), l.Version)
	for _, item := range items {
		if d, err := kind.define(loosejson.Members(item)); err != nil {
			l.Fault = err
		} else {
			l.add(d)
		}
	}
	if isAbsent(page["nextCursor"]) {
		return nil, nil
	}
	return new(loosejson.Text(page["nextCursor"])), nil
}

// lists remembers a link's listings.
type lists struct {
	fetching singleflight.Group

	mu        sync.Mutex
	last      map[Kind]*Listing
	changedAt time.Time
}

func (c *lists) outdate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changedAt = time.Now()
}

// list returns a listing that was asked for since a time, and since the server last told of a change.
func (l *link) list(ctx context.Context, kind Kind, since time.Time) (*Listing, error) {
	c := &l.lists
	c.mu.Lock()
	listing := c.last[kind]
	if c.changedAt.After(since) {
		since = c.changedAt
	}
	c.mu.Unlock()
	for listing == nil || listing.askedAt.Before(since) {
		var err error
		if listing, err = shared(ctx, &c.fetching, kind.Method, func() (*Listing, error) { return l.refresh(kind) }); err != nil {
			return nil, err
		}
	}
	return listing, nil
}

func (l *link) refresh(kind Kind) (*Listing, error) {
	listing, err := l.fetch(kind)
	if err == nil {
		l.lists.mu.Lock()
		defer l.lists.mu.Unlock()
		l.lists.last[kind] = listing
	}
	return listing, err
}

// shared waits for work that others may wait for too, and that goes on if this caller gives up.
func shared[T any](ctx context.Context, group *singleflight.Group, name string, work func() (T, error)) (result T, err error) {
	select {
	case done := <-group.DoChan(name, func() (any, error) { return work() }):
		result, _ = done.Val.(T)
		return result, done.Err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

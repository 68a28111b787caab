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

const (
	// MaxPages limits the pages that are fetched of one list.
	//remit:limit MCP and hooks | count | Pages in an MCP server's list
	MaxPages = 1000
	// MaxListBytes limits the total size of one list's pages.
	//remit:limit MCP and hooks | bytes | An MCP server's list
	MaxListBytes = 32 << 20
	// MaxDefinitionBytes limits one item of a list, in canonical form.
	//remit:limit MCP and hooks | bytes | One definition in an MCP server's list | It is left out of the list
	MaxDefinitionBytes = 256 << 10
	// listTimeout limits the time to fetch all the pages of one list.
	listTimeout = 30 * time.Second
)

// Kind describes one of the lists that a server offers.
type Kind struct {
	Method string
	// Field is the member of the result that holds the items, and Key is the member that identifies an item.
	Field, Key string
	// capability is the capability by which a server announces the list.
	capability string
}

// The lists that MCP defines.
var (
	Tools     = Kind{"tools/list", "tools", "name", "tools"}
	Prompts   = Kind{"prompts/list", "prompts", "name", "prompts"}
	Resources = Kind{"resources/list", "resources", "uri", "resources"}
	Templates = Kind{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources"}
)

// Definition is one item of a list: a tool, a prompt, a resource or a resource template.
type Definition struct {
	Name string
	// JSON is the item in canonical form, without its _meta and without the secrets of the Config.
	JSON json.RawMessage
	// Hash is HashOf the item as it was before the secrets were removed.
	Hash string
}

// HashOf returns the hash by which a policy pins a definition.
func HashOf(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func (k Kind) parseDefinition(members map[string]json.RawMessage, config *Config) (*Definition, error) {
	d := new(Definition)
	delete(members, "_meta")
	if jsonv2.Unmarshal(members[k.Key], &d.Name) != nil || d.Name == "" {
		return nil, fmt.Errorf("an item has no %s", k.Key)
	}
	var err error
	d.JSON, err = arguments.Canonical(encode(members))
	if err != nil || len(d.JSON) > MaxDefinitionBytes {
		return nil, fmt.Errorf("%.100q is malformed, or larger than %d KiB", d.Name, MaxDefinitionBytes>>10)
	}
	d.Hash = HashOf(d.JSON)
	redacted, ok := config.redactJSON(d.JSON)
	if !ok {
		return nil, fmt.Errorf("a secret cannot be removed from %.100q", d.Name)
	}
	d.JSON = redacted
	return d, nil
}

// Listing is one list as a server returned it. It is immutable once it has been fetched.
type Listing struct {
	// Version is the version that the server reports for its software.
	Version string
	Items   []*Definition
	// Incomplete, if set, says why the list may be incomplete.
	Incomplete error

	// byName has a nil entry for a name that is ambiguous.
	byName      map[string]*Definition
	requestedAt time.Time
}

// Find returns the item with the given name, or nil.
func (l *Listing) Find(name string) *Definition { return l.byName[name] }

// add ignores an exact duplicate. If two different items have the same name, either could be the one that runs, so Find
// returns neither.
func (l *Listing) add(d *Definition) {
	earlier, known := l.byName[d.Name]
	switch {
	case !known:
		l.Items = append(l.Items, d)
		l.byName[d.Name] = d
	case earlier != nil && earlier.Hash != d.Hash:
		l.byName[d.Name] = nil
		l.Incomplete = fmt.Errorf("%.100q is listed twice, in different forms", d.Name)
	}
}

// fetch requests every page of a list. If a page after the first fails, it returns the items so far, with Incomplete set.
func (c *connection) fetch(kind Kind) (*Listing, error) {
	ctx, cancel := context.WithTimeout(c.lifetime, listTimeout)
	defer cancel()
	listing := &Listing{Version: c.Version, byName: map[string]*Definition{}, requestedAt: time.Now()}
	announced := c.Capabilities[kind.capability] != nil
	if !announced && kind != Tools { // Some servers have tools without announcing them.
		return listing, nil
	}
	params := map[string]any{}
	seenCursors := map[string]bool{}
	size := 0
	for {
		result, err := c.do(ctx, &Call{Method: kind.Method, Params: params})
		size += len(result)
		var cursor *string
		if err == nil {
			cursor, err = listing.addPage(kind, result, c.config)
		}
		firstPageFailed := err != nil && len(seenCursors) == 0
		switch {
		case errors.Is(err, errConnectionLost), firstPageFailed && (announced || errors.Is(err, ErrNotRun)):
			return nil, err
		case err != nil:
			listing.Incomplete = err
		case cursor == nil: // This was the last page.
		case seenCursors[*cursor] && *cursor == "": // An empty cursor is valid, but some servers use it to mean the end.
		case seenCursors[*cursor]:
			listing.Incomplete = errors.New("it gave the same cursor twice")
		case len(seenCursors)+1 >= MaxPages || size > MaxListBytes:
			listing.Incomplete = fmt.Errorf("it has more than %d pages, or %d MiB", MaxPages, MaxListBytes>>20)
		default:
			seenCursors[*cursor] = true
			params["cursor"] = *cursor
			continue
		}
		return listing, nil
	}
}

// addPage adds a page's items, and returns the cursor of the next page, or nil. It skips a malformed item, and sets
// Incomplete.
func (l *Listing) addPage(kind Kind, result json.RawMessage, config *Config) (cursor *string, err error) {
	page := loosejson.Members(result)
	var items []json.RawMessage
	if jsonv2.Unmarshal(page[kind.Field], &items) != nil {
		return nil, fmt.Errorf("its answer has no list of %s", kind.Field)
	}
	l.Version = cmp.Or(versionInMeta(page["_meta"]), l.Version)
	for _, item := range items {
		if d, err := kind.parseDefinition(loosejson.Members(item), config); err != nil {
			l.Incomplete = err
		} else {
			l.add(d)
		}
	}
	if isAbsent(page["nextCursor"]) {
		return nil, nil
	}
	return new(loosejson.Text(page["nextCursor"])), nil
}

// listCache holds the last listing of each kind that a connection has fetched.
type listCache struct {
	fetching singleflight.Group

	mu   sync.Mutex
	last map[Kind]*Listing
	// changedAt is when the lists were last invalidated.
	changedAt time.Time
}

func (c *listCache) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changedAt = time.Now()
}

// list returns a listing that was requested no earlier than since, and no earlier than the last invalidation.
func (c *connection) list(ctx context.Context, kind Kind, since time.Time) (*Listing, error) {
	cache := &c.lists
	cache.mu.Lock()
	listing := cache.last[kind]
	if cache.changedAt.After(since) {
		since = cache.changedAt
	}
	cache.mu.Unlock()
	// This repeats if the fetch that it joins was already under way before since.
	for listing == nil || listing.requestedAt.Before(since) {
		var err error
		listing, err = doShared(ctx, &cache.fetching, kind.Method, func() (*Listing, error) { return c.refresh(kind) })
		if err != nil {
			return nil, err
		}
	}
	return listing, nil
}

func (c *connection) refresh(kind Kind) (*Listing, error) {
	listing, err := c.fetch(kind)
	if err != nil {
		return nil, err
	}
	c.lists.mu.Lock()
	defer c.lists.mu.Unlock()
	c.lists.last[kind] = listing
	return listing, nil
}

// doShared runs work once for all concurrent callers. The work continues if this caller's context ends.
func doShared[T any](ctx context.Context, group *singleflight.Group, name string, work func() (T, error)) (result T, err error) {
	select {
	case done := <-group.DoChan(name, func() (any, error) { return work() }):
		result, _ = done.Val.(T)
		return result, done.Err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

package commands

import (
	"encoding/base64"
	"sort"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// Page asks for one page of a list.
type Page struct {
	Limit  int    `json:"limit"`
	Cursor string `json:"cursor"`
	// Tenant filters the list by tenant. It is for keys that have no tenant.
	Tenant string `json:"tenant"`
}

// ErrAmbiguousRun answers a key with no tenant that names a run id which several tenants have.
var ErrAmbiguousRun = api.CodeInvalid.Problemf("several tenants have a run with this id; say which with ?tenant= (or --tenant)")

// ErrBadCursor answers a cursor that Remit did not give out.
var ErrBadCursor = api.CodeInvalid.Problemf("cursor must be the next_cursor of the page before")

// TenantFor returns the tenant to list, given the caller's own tenant. "" means all tenants.
func (p Page) TenantFor(keyTenant string) (string, error) {
	return catalog.VisibleTenant(keyTenant, p.Tenant)
}

// After decodes the cursor: the sort key of the previous page's last item, or the zero value on the first page.
func After[Position any](page Page) (position Position, err error) {
	if page.Cursor == "" {
		return position, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(page.Cursor)
	if err != nil || json.Unmarshal(encoded, &position, json.RejectUnknownMembers(true)) != nil {
		return position, ErrBadCursor
	}
	return position, nil
}

// NewList makes a page of the items that follow the cursor. Pass Limit+1 items if there are that many: the extra one shows
// that another page follows.
func NewList[Item, Position any](page Page, items []Item, position func(index int) Position) api.List[Item] {
	if len(items) <= page.Limit {
		return api.List[Item]{Items: items}
	}
	return api.List[Item]{Items: items[:page.Limit], NextCursor: CursorAt(position(page.Limit - 1))}
}

// CursorAt returns the cursor from which After decodes a position.
func CursorAt[Position any](position Position) *string {
	encoded, _ := json.Marshal(position) // positions are plain values
	return new(base64.RawURLEncoding.EncodeToString(encoded))
}

// PageOf returns one page of the wanted items whose number is above after. all must be sorted by number.
func PageOf[Item, Shown any](page Page, all []Item, after uint64, number func(Item) uint64, wanted func(Item) bool, show func(Item) Shown) api.List[Shown] {
	var shown []Shown
	var numbers []uint64
	first := sort.Search(len(all), func(i int) bool { return number(all[i]) > after })
	for i := first; i < len(all) && len(shown) <= page.Limit; i++ {
		if wanted(all[i]) {
			shown, numbers = append(shown, show(all[i])), append(numbers, number(all[i]))
		}
	}
	return NewList(page, shown, func(i int) uint64 { return numbers[i] })
}

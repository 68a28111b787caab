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
	// Tenant narrows the list, for a key that has none.
	Tenant string `json:"tenant"`
}

// ErrAmbiguousRun answers a key with no tenant that names a run id which several tenants have.
var ErrAmbiguousRun = api.CodeInvalid.Problemf("several tenants have a run with this id; say which with ?tenant= (or --tenant)")

// ErrBadCursor answers a cursor that Remit did not give out.
var ErrBadCursor = api.CodeInvalid.Problemf("cursor must be the next_cursor of the page before")

// TenantFor returns the tenant that the list is of, for a key of this tenant, or "" for all.
func (p Page) TenantFor(keyTenant string) (string, error) {
	return catalog.VisibleTenant(keyTenant, p.Tenant)
}

// After returns the position of the last item of the page before, or the zero position for the first page.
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

// Cut makes a page of the items that follow the cursor. It needs one more than the limit to know that there are more.
func Cut[Item, Position any](page Page, items []Item, position func(index int) Position) api.List[Item] {
	if len(items) <= page.Limit {
		return api.List[Item]{Items: items}
	}
	encoded, _ := json.Marshal(position(page.Limit - 1)) // positions are plain values
	return api.List[Item]{Items: items[:page.Limit], NextCursor: new(base64.RawURLEncoding.EncodeToString(encoded))}
}

// PageOf makes a page of a list that is in the order of its items' numbers, from the first that is wanted after a cursor.
func PageOf[Item, Shown any](page Page, all []Item, after uint64, number func(Item) uint64, wanted func(Item) bool, show func(Item) Shown) api.List[Shown] {
	var shown []Shown
	var numbers []uint64
	first := sort.Search(len(all), func(i int) bool { return number(all[i]) > after })
	for i := first; i < len(all) && len(shown) <= page.Limit; i++ {
		if wanted(all[i]) {
			shown, numbers = append(shown, show(all[i])), append(numbers, number(all[i]))
		}
	}
	return Cut(page, shown, func(i int) uint64 { return numbers[i] })
}

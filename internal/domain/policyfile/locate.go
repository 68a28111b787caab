package policyfile

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
)

// LocatePlace returns where a part of the policy is written. For a field that is left out it gives the position of its
// entry. It returns false if the policy does not have the place's section.
func (f *File) LocatePlace(place api.PolicyPlace) (Position, bool) {
	section := fieldPath(place.Section)
	if f.lines[section] == 0 {
		return Position{}, false
	}
	at := cmp.Or(f.entries[entryID{section, place.ID}], section)
	if place.Field != "" {
		at = at.field(place.Field)
	}
	if place.Index != nil {
		at = at.item(*place.Index)
	}
	return f.Locate(string(at)), true
}

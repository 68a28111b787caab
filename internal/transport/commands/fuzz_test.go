package commands

import (
	"encoding/base64"
	"errors"
	"slices"
	"testing"
)

func FuzzACursorIsRefusedOrLeadsThroughTheRestOnce(f *testing.F) {
	for _, position := range []string{"", "0", "3", "4", "18446744073709551615", "-1", "null", `{"a":1}`} {
		f.Add(base64.RawURLEncoding.EncodeToString([]byte(position)), uint8(len(position)))
	}
	f.Add("not base64!", uint8(0))
	all, itself := []uint64{1, 2, 3, 5, 8, 13, 21}, func(item uint64) uint64 { return item }
	isOdd := func(item uint64) bool { return item%2 == 1 }
	f.Fuzz(func(t *testing.T, cursor string, limit uint8) {
		page := Page{Cursor: cursor, Limit: int(limit) + 1}
		start, err := After[uint64](page)
		if err != nil {
			if !errors.Is(err, ErrBadCursor) {
				t.Errorf("the refusal is %#v", err)
			}
			return
		}
		var got []uint64
		for next := &cursor; next != nil && len(got) <= len(all); {
			page.Cursor = *next
			after, err := After[uint64](page)
			list := PageOf(page, all, after, itself, isOdd, itself)
			if err != nil || len(list.Items) > page.Limit {
				t.Fatalf("the page after %q is %v (%v)", page.Cursor, list.Items, err)
			}
			got, next = append(got, list.Items...), list.NextCursor
		}
		if want := slices.DeleteFunc(slices.Clone(all), func(item uint64) bool { return item <= start || !isOdd(item) }); !slices.Equal(got, want) {
			t.Errorf("after %d come %v; want %v", start, got, want)
		}
	})
}

package snapshot

import (
	"fmt"
	"path"
	"reflect"
	"slices"
)

// unchanging names the packages whose values never change once they are in a state, so that a copy of one is as good as itself.
var unchanging = []string{"api", "events", "policy", "time"}

// refuseInnerPointers panics if a pointer could lead to a struct that can change and is a field or an element, since it would come back leading to a copy.
func (all planner) refuseInnerPointers() {
	for holder := range all {
		var inside []reflect.Type
		switch holder.Kind() {
		case reflect.Slice, reflect.Array:
			inside = append(inside, holder.Elem())
		case reflect.Struct:
			for field := range holder.Fields() {
				inside = append(inside, field.Type)
			}
		}
		for _, t := range inside {
			if t.Kind() == reflect.Struct && all[reflect.PointerTo(t)] != nil && !slices.Contains(unchanging, path.Base(t.PkgPath())) {
				panic(fmt.Sprintf("a snapshot cannot hold both a *%s and a %[1]s inside a %s; make that a pointer too", t, holder))
			}
		}
	}
}

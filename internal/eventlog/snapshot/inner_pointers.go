package snapshot

import (
	"fmt"
	"path"
	"reflect"
	"slices"
)

// immutablePackages names the packages whose values never change once they are in a state. It does no harm if a
// snapshot turns a pointer to such a value into a pointer to a copy.
var immutablePackages = []string{"api", "events", "policy", "time"}

// refuseInnerPointers panics if a state could hold a pointer to a mutable struct that is also used as a field or an
// element. After loading, such a pointer would lead to a copy, and changes through it would be lost.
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
			if t.Kind() == reflect.Struct && all[reflect.PointerTo(t)] != nil && !slices.Contains(immutablePackages, path.Base(t.PkgPath())) {
				panic(fmt.Sprintf("a snapshot cannot hold both a *%s and a %[1]s inside a %s; make that a pointer too", t, holder))
			}
		}
	}
}

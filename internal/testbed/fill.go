package testbed

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"time"
)

// Fill sets about inTen of every ten fields of a value, to values that are hard to encode. A map gets at most one
// entry, so that its encoding has a fixed order.
func Fill(random *rand.Rand, v reflect.Value, inTen int) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		moment := time.Unix(random.Int64N(1<<33), random.Int64N(2)*random.Int64N(1e9))
		v.Set(reflect.ValueOf(pick(random, moment.UTC(), moment.In(time.FixedZone("", -7200)))))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(pick(random, `null`, `{}`, `""`, ` {"a": [1.0e2, "<\u0041\n"]} `)))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if random.IntN(10) < inTen {
				Fill(random, v.Field(i), inTen)
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if random.IntN(2) == 0 {
			Fill(random, v.Elem(), inTen)
		}
	case kind == reflect.Slice, kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), random.IntN(3), 3))
		}
		for i := range v.Len() {
			Fill(random, v.Index(i), inTen)
		}
	case kind == reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		v.Set(reflect.MakeMap(v.Type()))
		if random.IntN(2) == 0 {
			Fill(random, key, inTen)
			Fill(random, element, inTen)
			v.SetMapIndex(key, element)
		}
	case kind == reflect.String:
		v.SetString(strings.Repeat(fmt.Sprint(random.IntN(300)), pick(random, 1, 4, 40)) + pick(random, "", "", `"\`, "<&>\u2028", "\x00\x1f\x7f\n", "é😀\ufffd"))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	default:
		v.SetUint(random.Uint64() >> random.IntN(64))
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

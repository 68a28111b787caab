package snapshot

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/remit-gateway/remit/events"
)

// plan is how values of one type are coded.
type plan struct {
	code func(c *coder, at unsafe.Pointer)
}

// planner builds and caches the plans of a type and of every type that it refers to.
type planner map[reflect.Type]*plan

// of returns a type's plan. It panics for a type that cannot be stored, so the first run of a service's tests finds
// that.
func (all planner) of(t reflect.Type) *plan {
	if known := all[t]; known != nil {
		return known
	}
	p := new(plan)
	all[t] = p // before the recursion, since a type may refer to itself
	switch {
	case isFlat(t):
		size := t.Size()
		p.code = func(c *coder, at unsafe.Pointer) { c.bytes(unsafe.Slice((*byte)(at), size)) }
	case t == reflect.TypeFor[time.Time]():
		p.code = codeTime
	case t == reflect.TypeFor[*time.Location]():
		p.code = codeZone
	case t == reflect.TypeFor[events.Data]():
		p.code = all.event()
	case t.Kind() == reflect.String:
		p.code = func(c *coder, at unsafe.Pointer) { c.text((*string)(at)) }
	case t.Kind() == reflect.Struct:
		p.code = all.structure(t)
	case t.Kind() == reflect.Pointer:
		p.code = all.pointer(t)
	case t.Kind() == reflect.Slice:
		p.code = all.slice(t)
	case t.Kind() == reflect.Array:
		p.code = all.array(t)
	case t.Kind() == reflect.Map:
		p.code = all.mapping(t, p)
	default:
		panic(fmt.Sprintf("a snapshot cannot hold a %s; tag its field snapshot:\"-\"", t))
	}
	return p
}

// isFlat reports whether a type holds no pointers, so that its memory can be copied as it is.
func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if isLeftOut(field) || !isFlat(field.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return isFlat(t.Elem())
	default:
		return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64
	}
}

func isLeftOut(field reflect.StructField) bool { return field.Tag.Get("snapshot") == "-" }

func (all planner) structure(t reflect.Type) func(*coder, unsafe.Pointer) {
	var offsets []uintptr
	var plans []*plan
	for field := range t.Fields() {
		if field.Tag.Get("snapshot") == "append-only" && field.Type == reflect.TypeFor[[]byte]() {
			offsets, plans = append(offsets, field.Offset), append(plans, &plan{codeAppendOnly})
		} else if !isLeftOut(field) {
			offsets, plans = append(offsets, field.Offset), append(plans, all.of(field.Type))
		}
	}
	return func(c *coder, at unsafe.Pointer) {
		for i, field := range plans {
			field.code(c, unsafe.Add(at, offsets[i]))
		}
	}
}

func (all planner) pointer(t reflect.Type) func(*coder, unsafe.Pointer) {
	target, targetType := all.of(t.Elem()), t.Elem()
	return func(c *coder, at unsafe.Pointer) {
		pointer := (*unsafe.Pointer)(at)
		if !c.shared(pointer, target) {
			return
		}
		if c.in != nil {
			*pointer = reflect.New(targetType).UnsafePointer()
			c.objects = append(c.objects, *pointer)
		}
		c.follow(reference{*pointer, target})
	}
}

func (all planner) slice(t reflect.Type) func(*coder, unsafe.Pointer) {
	element, size, flat := all.of(t.Elem()), t.Elem().Size(), isFlat(t.Elem())
	return func(c *coder, at unsafe.Pointer) {
		slice, length := reflect.NewAt(t, at).Elem(), 0
		if !slice.IsNil() {
			length = slice.Len() + 1 // a nil slice is not an empty one
		}
		length = int(c.number(uint64(length))) - 1
		if c.in != nil {
			slice.SetZero()
			if length >= 0 {
				slice.Set(reflect.MakeSlice(t, length, length))
			}
		}
		first := slice.UnsafePointer()
		if flat && length > 0 {
			c.bytes(unsafe.Slice((*byte)(first), uintptr(length)*size))
		}
		for i := 0; i < length && !flat; i++ {
			element.code(c, unsafe.Add(first, uintptr(i)*size))
		}
	}
}

func (all planner) array(t reflect.Type) func(*coder, unsafe.Pointer) {
	element, size, length := all.of(t.Elem()), t.Elem().Size(), t.Len()
	return func(c *coder, at unsafe.Pointer) {
		for i := range length {
			element.code(c, unsafe.Add(at, uintptr(i)*size))
		}
	}
}

func (all planner) mapping(t reflect.Type, own *plan) func(*coder, unsafe.Pointer) {
	keys, values := all.of(t.Key()), all.of(t.Elem())
	return func(c *coder, at unsafe.Pointer) {
		if !c.shared((*unsafe.Pointer)(at), own) {
			return
		}
		entries, key, value := reflect.NewAt(t, at).Elem(), reflect.New(t.Key()), reflect.New(t.Elem())
		length := int(c.number(uint64(entries.Len())))
		if c.in == nil {
			for entry := entries.MapRange(); entry.Next(); {
				key.Elem().SetIterKey(entry)
				value.Elem().SetIterValue(entry)
				keys.code(c, key.UnsafePointer())
				values.code(c, value.UnsafePointer())
			}
			return
		}
		entries.Set(reflect.MakeMapWithSize(t, length))
		c.objects = append(c.objects, entries.UnsafePointer())
		for range length {
			keys.code(c, key.UnsafePointer())
			values.code(c, value.UnsafePointer())
			entries.SetMapIndex(key.Elem(), value.Elem())
		}
	}
}

// event codes events.Data, the only interface that a state may hold. It writes the type's index among all event types,
// with 0 for nil, and then the pointer.
func (all planner) event() func(*coder, unsafe.Pointer) {
	types, plans := []reflect.Type{nil}, []*plan{nil}
	for _, data := range events.Types() {
		types, plans = append(types, reflect.TypeOf(data)), append(plans, all.of(reflect.TypeOf(data)))
	}
	return func(c *coder, at unsafe.Pointer) {
		data := (*events.Data)(at)
		var pointer unsafe.Pointer
		if *data != nil {
			pointer = reflect.ValueOf(*data).UnsafePointer()
		}
		which := c.number(uint64(slices.Index(types, reflect.TypeOf(*data))))
		if which > 0 {
			plans[which].code(c, unsafe.Pointer(&pointer))
		}
		if c.in != nil {
			*data = nil
			if which > 0 {
				*data, _ = reflect.TypeAssert[events.Data](reflect.NewAt(types[which].Elem(), pointer))
			}
		}
	}
}

// codeAppendOnly codes bytes that are only ever appended to. The image refers to them without a copy, since they cannot
// change.
func codeAppendOnly(c *coder, at unsafe.Pointer) {
	data := (*[]byte)(at)
	if length := c.number(uint64(len(*data))); c.in != nil {
		*data = make([]byte, length)
		c.bytes(*data)
	} else {
		c.cut()
		c.image = append(c.image, *data)
	}
}

// codeTime keeps the instant and its offset from UTC.
func codeTime(c *coder, at unsafe.Pointer) {
	moment := (*time.Time)(at)
	_, offset := moment.Zone()
	zero := time.Time{}.Unix() // so that a time which is not set takes little room
	seconds, nanoseconds, east := c.number(uint64(moment.Unix()-zero)), c.number(uint64(moment.Nanosecond())), c.number(uint64(offset))
	if c.in == nil {
		return
	}
	*moment = time.Unix(int64(seconds)+zero, int64(nanoseconds)).UTC()
	if east != 0 {
		*moment = moment.In(time.FixedZone("", int(east)))
	}
}

func codeZone(c *coder, at unsafe.Pointer) {
	zone, name := (**time.Location)(at), ""
	if *zone != nil {
		name = (*zone).String()
	}
	c.text(&name)
	if c.in != nil && c.err == nil {
		*zone = nil
		if name != "" {
			*zone, c.err = time.LoadLocation(name)
		}
	}
}

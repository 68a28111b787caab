package packedmap

import (
	"encoding/binary"
	"math/bits"
	"reflect"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/remit-gateway/remit/events"
)

// A struct is packed as a bit mask of its fields that are not zero, followed by those fields.
//
// A string starts with a number. An even number is twice the string's length, and its bytes follow. An odd number
// refers to an earlier copy in the same block, and is twice that copy's offset plus one.

// A record starts with its length and the hash of its key.
const lengthBytes, headBytes = 4, 8

var timeType = reflect.TypeFor[time.Time]()

// textCache holds the offsets of recent strings in the newest block, indexed by their hashes.
type textCache [1024]uint32

type writer struct {
	data  []byte
	texts *textCache
}

func (w *writer) record(hash uint32, key events.IntentKey, shared int, fields reflect.Value) {
	start := len(w.data)
	w.data = binary.LittleEndian.AppendUint32(append(w.data, make([]byte, lengthBytes)...), hash)
	w.text(key.KeyID)
	w.text(key.IntentID)
	w.text(key.TaskID)
	w.number(uint64(shared))
	w.value(fields)
	binary.LittleEndian.PutUint32(w.data[start:], uint32(len(w.data)-start))
}

func (w *writer) number(n uint64) { w.data = binary.AppendUvarint(w.data, n) }

func (w *writer) text(text string) {
	cached := &w.texts[xxhash.Sum64String(text)%uint64(len(w.texts))]
	if earlier := (reader{w.data, int(*cached)}); *cached != 0 && len(text) > 2 && string(earlier.text()) == text {
		w.number(2*uint64(*cached) + 1)
		return
	}
	*cached = uint32(len(w.data))
	w.number(2 * uint64(len(text)))
	w.data = append(w.data, text...)
}

func (w *writer) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		w.text(v.String())
	case kind == reflect.Bool:
		if v.Bool() {
			w.number(1)
		} else {
			w.number(0)
		}
	case v.CanInt():
		w.number(uint64(v.Int()))
	case v.CanUint():
		w.number(v.Uint())
	case kind == reflect.Pointer:
		w.value(v.Elem())
	case kind == reflect.Slice:
		w.number(uint64(v.Len()))
		for i := range v.Len() {
			w.value(v.Index(i))
		}
	case v.Type() == timeType:
		moment, _ := reflect.TypeAssert[time.Time](v)
		_, offset := moment.Zone()
		w.number(uint64(moment.Unix()))
		w.number(uint64(moment.Nanosecond()))
		w.number(uint64(offset))
	default:
		var mask uint64
		for i := range v.NumField() {
			if !v.Field(i).IsZero() {
				mask |= 1 << i
			}
		}
		w.number(mask)
		for ; mask != 0; mask &= mask - 1 {
			w.value(v.Field(bits.TrailingZeros64(mask)))
		}
	}
}

type reader struct {
	data []byte
	at   int
}

func (r *reader) length() Ref  { return Ref(binary.LittleEndian.Uint32(r.data[r.at:])) }
func (r *reader) hash() uint32 { return binary.LittleEndian.Uint32(r.data[r.at+lengthBytes:]) }

func (r *reader) hasKey(key events.IntentKey) bool {
	r.at += headBytes
	keyID, intentID, taskID := r.text(), r.text(), r.text()
	return string(keyID) == key.KeyID && string(intentID) == key.IntentID && string(taskID) == key.TaskID
}

// record fills a zero struct from the record, and returns the index of the record's Shared value.
func (r *reader) record(fields reflect.Value) (shared uint64) {
	r.at += headBytes
	_, _, _ = r.text(), r.text(), r.text() // the key
	shared = r.number()
	r.value(fields)
	return shared
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.data[r.at:])
	r.at += size
	return n
}

func (r *reader) text() []byte {
	head := int(r.number())
	if head%2 == 1 {
		return (&reader{r.data, head / 2}).text()
	}
	r.at += head / 2
	return r.data[r.at-head/2 : r.at]
}

func (r *reader) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(string(r.text()))
	case kind == reflect.Bool:
		v.SetBool(r.number() == 1)
	case v.CanInt():
		v.SetInt(int64(r.number()))
	case v.CanUint():
		v.SetUint(r.number())
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.value(v.Elem())
	case kind == reflect.Slice:
		length := int(r.number())
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			r.value(v.Index(i))
		}
	case v.Type() == timeType:
		moment, _ := reflect.TypeAssert[*time.Time](v.Addr())
		*moment = time.Unix(int64(r.number()), int64(r.number())).UTC()
		if offset := int(r.number()); offset != 0 {
			*moment = moment.In(time.FixedZone("", offset))
		}
	default:
		for mask := r.number(); mask != 0; mask &= mask - 1 {
			r.value(v.Field(bits.TrailingZeros64(mask)))
		}
	}
}

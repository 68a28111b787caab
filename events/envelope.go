package events

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
)

// envelopeParts is the fixed text of a stored CloudEvent. The parts precede its id, source, type, time and data.
var envelopeParts = [...][]byte{
	[]byte(`{"specversion":"1.0","id":"`),
	[]byte(`","source":"`),
	[]byte(`","type":"`),
	[]byte(`","time":"`),
	[]byte(`","data":`),
}

// appendEvent appends the stored form of an event to buffer.
func appendEvent(buffer []byte, source string, event Event) ([]byte, error) {
	if event.encoded == nil {
		checked, err := NewEvent(event.Time, event.Data)
		if err != nil {
			return nil, err
		}
		event.encoded = checked.encoded
	}
	for i, text := range [...]string{event.ID, source, event.Data.Type()} {
		buffer = append(buffer, envelopeParts[i]...)
		buffer = append(buffer, text...)
	}
	buffer = append(buffer, envelopeParts[3]...)
	buffer, err := event.Time.AppendText(buffer)
	if err != nil {
		return nil, err
	}
	buffer = append(buffer, envelopeParts[4]...)
	buffer = append(buffer, event.encoded...)
	return append(buffer, '}'), nil
}

// cutEnvelope splits a stored event into its parts. It matches the fixed text of the envelope, because a JSON decoder
// would scan the data a second time. It rejects an envelope with an escape sequence: Remit writes none, and a JSON
// decoder would read it differently.
func cutEnvelope(stored []byte) (id, name, timestamp, data []byte, ok bool) {
	var texts [len(envelopeParts) - 1][]byte
	data, ok = bytes.CutPrefix(stored, envelopeParts[0])
	for i := 0; i < len(texts) && ok; i++ {
		texts[i] = data[:max(bytes.IndexByte(data, '"'), 0)]
		data, ok = bytes.CutPrefix(data[len(texts[i]):], envelopeParts[i+1])
	}
	if !ok || bytes.IndexByte(stored[:len(stored)-len(data)], '\\') >= 0 {
		return nil, nil, nil, nil, false
	}
	data, ok = bytes.CutSuffix(data, []byte("}"))
	return texts[0], texts[2], texts[3], data, ok
}

// decodeEvent decodes a stored event. An unknown type is an error, because skipping an event could lift a restriction.
func decodeEvent(stored []byte) (event Event, err error) {
	id, name, timestamp, data, ok := cutEnvelope(stored)
	if !ok || event.Time.UnmarshalText(timestamp) != nil {
		return Event{}, errors.New("an event's envelope is not as Remit writes it")
	}
	goType, known := goTypes[string(name)]
	if !known {
		return Event{}, fmt.Errorf(
			"the event type %q is unknown to this version of Remit; use the version that wrote it, or a later one", name)
	}
	event.ID = string(id)
	event.Data, _ = reflect.TypeAssert[Data](reflect.New(goType))
	if err := json.Unmarshal(data, event.Data, skipDuplicateCheck); err != nil {
		return Event{}, fmt.Errorf("event %s: %w", id, err)
	}
	return event, nil
}

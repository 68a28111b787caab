package cloud

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// EventStreamType is the content type of a stream from Bedrock's InvokeModel.
const EventStreamType = "application/vnd.amazon.eventstream"

// exceptionTypes gives Anthropic's type for each of Bedrock's errors in a stream. Any other is an api_error.
var exceptionTypes = map[string]string{
	"throttlingException":         "rate_limit_error",
	"serviceUnavailableException": "overloaded_error",
	"validationException":         "invalid_request_error",
}

// eventReader turns one frame at a time into an event.
type eventReader struct {
	frames  *bufio.Reader
	decoder *eventstream.Decoder
	pending bytes.Buffer
}

// ServerSentEvents returns the stream that Anthropic would have sent for a stream in AWS's binary framing.
func ServerSentEvents(frames io.Reader) io.Reader {
	return &eventReader{frames: bufio.NewReader(frames), decoder: eventstream.NewDecoder()}
}

func (r *eventReader) Read(into []byte) (int, error) {
	for r.pending.Len() == 0 {
		if err := r.readFrame(); err != nil {
			return 0, err
		}
	}
	return r.pending.Read(into)
}

// readFrame returns io.EOF only between frames.
func (r *eventReader) readFrame() error {
	length, err := r.frames.Peek(4)
	switch {
	case err != nil && len(length) == 0:
		return err
	case err == nil && binary.BigEndian.Uint32(length) > modelapi.MaxEventBytes:
		return errors.New("a frame of the stream is too large")
	}
	frame, err := r.decoder.Decode(r.frames, nil)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	header := func(name string) string {
		if value := frame.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	var payload struct {
		Bytes   []byte `json:"bytes"`
		Message string `json:"message,case:ignore"`
	}
	err = json.Unmarshal(frame.Payload, &payload)
	switch {
	case header(":message-type") != "event": // an error's frame may have no payload
		kind := cmp.Or(header(":exception-type"), header(":error-code"))
		return r.addError(kind, cmp.Or(payload.Message, header(":error-message"), kind))
	case header(":event-type") != "chunk":
		return nil
	case err != nil:
		return errors.New("a frame of the stream is malformed")
	default:
		return r.add(payload.Bytes)
	}
}

func (r *eventReader) addError(kind, message string) error {
	fields := map[string]string{"type": cmp.Or(exceptionTypes[kind], "api_error"), "message": message}
	event, _ := json.Marshal(map[string]any{"type": "error", "error": fields}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return r.add(event)
}

// add writes an event under the name of its type, by which Anthropic's SDKs recognise it.
func (r *eventReader) add(event jsontext.Value) error {
	var named struct {
		Type string `json:"type"`
	}
	lenient := jsontext.AllowInvalidUTF8(true)
	if json.Unmarshal(event, &named, lenient) != nil || event.Compact(lenient) != nil || strings.ContainsAny(named.Type, "\r\n") {
		return errors.New("an event of the stream is malformed")
	}
	fmt.Fprintf(&r.pending, "event: %s\ndata: %s\n\n", named.Type, []byte(event))
	return nil
}

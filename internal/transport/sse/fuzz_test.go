package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzEventsAddUpToTheStream(f *testing.F) {
	f.Add("data: a\n\n: ping\r\n\r\nid: 7\ndata: b", uint16(100))
	f.Add("data: "+strings.Repeat("x", 5000)+"\n\n\n", uint16(5008))
	f.Add("\uFEFFdata: a\r\rdata: b\r\n\r\n\r", uint16(100))
	f.Add("data: too long\n\n", uint16(5))
	f.Fuzz(func(t *testing.T, stream string, limit uint16) {
		reader := NewReader(iotest.OneByteReader(strings.NewReader(stream)), int(limit))
		for rest := stream; ; {
			raw, _, err := reader.Next()
			var found bool
			if rest, found = strings.CutPrefix(rest, string(raw)); !found || len(raw) > int(limit) || (err == nil && len(raw) == 0) {
				t.Fatalf("the event %q is not what comes next, within %d bytes", raw, limit)
			}
			if ended := errors.Is(err, io.EOF) && rest == ""; ended || (errors.Is(err, ErrTooLarge) && len(rest) > int(limit)) {
				return
			} else if err != nil {
				t.Fatalf("it ends with %v, before %q", err, rest)
			}
		}
	})
}

func FuzzAnEventComesBackAsItWasWritten(f *testing.F) {
	f.Add(`{"a":1}`, "7", true, false)
	f.Add("{\n  \"a\": \"data: x\"\n\n}", "a b", true, true)
	f.Add("id: 1\nevent: x", "", false, false)
	f.Fuzz(func(t *testing.T, data, id string, spaced, crlf bool) {
		if data = strings.TrimSpace(data); strings.Contains(data, "\r") || strings.ContainsAny(id, "\r\n") || id != strings.TrimSpace(id) {
			return
		}
		space, end := map[bool]string{true: " "}[spaced || strings.Contains(data, "\n ")], map[bool]string{true: "\r\n", false: "\n"}[crlf]
		event := ": comment" + end + "id:" + space + id + end + "data:" + space + strings.ReplaceAll(data, "\n",
			end+"data:"+space) + end + end
		reader := NewReader(strings.NewReader(event+"id: next"), len(event))
		raw, got, err := reader.Next()
		isWhole := string(raw) == event || (crlf && string(raw)+"\n" == event) // the last LF may lie past the reader's buffer
		if err != nil || !isWhole || string(got) != data || reader.LastID != id {
			t.Errorf("%q has the data %q and the id %q (%v)", raw, got, reader.LastID, err)
		}
	})
}

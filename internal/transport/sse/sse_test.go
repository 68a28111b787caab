package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsAreReadWholeAndUnchanged(t *testing.T) {
	long := strings.Repeat("x", 5<<20)
	sent := ": ping\n\nid: 7\r\nevent: a\r\ndata: 1\r\ndata:2\r\n\r\ndata: " + long + "\n\nid: 8\ndata: tail"
	var raws, datas []string
	events := NewReader(strings.NewReader(sent), 6<<20)
	for err := error(nil); err == nil; {
		var raw, data []byte
		raw, data, err = events.Next()
		raws, datas = append(raws, string(raw)), append(datas, string(data))
	}
	if strings.Join(raws, "") != sent || strings.Join(datas, "|") != "|1\n2|"+long+"|tail" {
		t.Errorf("got %.40q", datas)
	}
	if events.LastID != "7" {
		t.Errorf("a stream would be resumed after %q, an event that was cut short", events.LastID)
	}
	if _, _, err := NewReader(strings.NewReader(long), len(long)-1).Next(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestEveryLineEndingGivesTheSameEvents(t *testing.T) {
	const stream = "\uFEFFdata: 1\n: comment\ndata\ndata:2\n\n: ping\n\nid: 7\ndatum: no\ndata: \uFEFF3\n\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		sent := strings.ReplaceAll(stream, "\n", ending)
		for _, source := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
			events := NewReader(source, 100)
			var relayed string
			var datas []string
			for err := error(nil); err == nil; {
				var raw, data []byte
				raw, data, err = events.Next()
				relayed += string(raw)
				if len(data) > 0 {
					datas = append(datas, string(data))
				}
			}
			if relayed != sent || strings.Join(datas, "|") != "1\n\n2|\uFEFF3" || events.LastID != "7" {
				t.Errorf("with %q: relayed %q, with the data %q and the id %q", ending, relayed, datas, events.LastID)
			}
		}
	}
}

// chunks gives one chunk for each read.
type chunks []string

func (c *chunks) Read(into []byte) (int, error) {
	if len(*c) == 0 {
		return 0, io.EOF
	}
	n := copy(into, (*c)[0])
	*c = (*c)[1:]
	return n, nil
}

func TestAnEventIsReturnedWithoutReadingFurther(t *testing.T) {
	sent := []string{"data: 1\r\r", "data: 2\r\n\r", "\n", "data: 3\r\n\r\n", "data: 4\n\n"}
	unread := chunks(sent)
	events := NewReader(&unread, 100)
	for i, want := range sent {
		raw, _, err := events.Next()
		if err != nil || string(raw) != want || len(unread) != len(sent)-i-1 {
			t.Fatalf("got %q (%v) for %q, with %q unread", raw, err, want, unread)
		}
	}
}

package sse

import (
	"errors"
	"strings"
	"testing"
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

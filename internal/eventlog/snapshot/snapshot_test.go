package snapshot_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
	"github.com/remit-gateway/remit/internal/testbed"
)

type node struct {
	name string
	next *node
}

type state struct {
	setting     int
	first, last *node
	byName      map[string]*node
	alias       map[string]*node
	marked      map[*node]bool
	none, empty []string
	blob        []byte
	log         []byte `snapshot:"append-only"`
	sum         [4]uint16
	times       []time.Time
	zone        *time.Location
	pending     []events.Data
	cache       func() `snapshot:"-"`
}

func sample(length int) *state {
	s := &state{
		setting: 1, log: append(make([]byte, 0, 9), 1, 2, 3), first: &node{name: strings.Repeat("long", 100)}, empty: []string{}, blob: []byte{0, 1, 255}, sum: [4]uint16{1, 2, 3, 4},
		times: []time.Time{{}, time.Unix(-5, 7).UTC(), time.Unix(1<<33, 0).In(time.FixedZone("", -3600))}, zone: testbed.Must(time.LoadLocation("Asia/Tokyo")),
	}
	s.last, s.pending = s.first, []events.Data{&events.RunClosed{RunID: "run"}, nil, new(events.FreezeSet)}
	for i := range length {
		s.last.next = &node{name: []string{"", "a", "b"}[i%3]}
		s.last = s.last.next
	}
	s.last.next = s.first
	s.byName = map[string]*node{"last": s.last, "nobody": nil}
	s.alias = s.byName
	return s
}

func TestAStateComesBackAsItWas(t *testing.T) {
	file := snapshot.At(filepath.Join(t.TempDir(), "new", "state"), &state{setting: 1})
	if _, err := file.Load(new(state)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before the first: %v", err)
	}
	pass := func(from, to *state) {
		image, mark := file.Capture(from), snapshot.Mark{Position: 7, Hash: events.Hash{1}}
		from.setting, from.log = 2, append(from.log, 4) // too late
		testbed.Check(t, file.Save(image, mark))
		from.setting, from.log = 1, from.log[:3]
		if read := testbed.Must(file.Load(to)); read != mark {
			t.Errorf("the mark is %v", read)
		}
	}
	saved, loaded := sample(300), &state{none: []string{"left over"}, cache: func() {}}
	pass(saved, loaded)
	if loaded.cache == nil {
		t.Error("a field that is left out was changed")
	}
	if loaded.cache = nil; !reflect.DeepEqual(loaded, saved) {
		t.Errorf("got %+v", loaded)
	}

	saved = sample(100_000)
	saved.marked = map[*node]bool{saved.last: true}
	pass(saved, loaded)
	loaded.alias["added"] = loaded.first
	if loaded.last.next != loaded.first || loaded.byName["last"] != loaded.last || !loaded.marked[loaded.last] || loaded.byName["added"] == nil {
		t.Error("what was shared is no longer")
	}
}

func TestOnlyAWholeSnapshotOfTheSameSettingsIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	file := snapshot.At(path, &state{setting: 1})
	testbed.Check(t, file.Save(file.Capture(sample(2)), snapshot.Mark{}))
	if _, err := snapshot.At(path, &state{setting: 2}).Load(new(state)); !errors.Is(err, snapshot.ErrForeign) {
		t.Errorf("under other settings: %v", err)
	}
	graph := testbed.Must(os.ReadFile(path))
	for at := range graph {
		flipped := append([]byte(nil), graph...)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{flipped, graph[:at]} {
			testbed.Check(t, os.WriteFile(path, damaged, 0o600))
			if _, err := file.Load(new(state)); !errors.Is(err, snapshot.ErrDamaged) {
				t.Fatalf("damaged at byte %d: %v", at, err)
			}
		}
	}
}

func TestAStateThatCouldPointIntoAnotherValueIsRefused(t *testing.T) {
	type account struct{ Held int }
	defer func() {
		if refusal, _ := recover().(string); !strings.Contains(refusal, "account inside") {
			t.Errorf("got %q", refusal)
		}
	}()
	snapshot.At("", new(struct {
		total   account
		charged *account
	}))
}

// Package watermark records, outside NATS, how far each stream has got. NATS cuts a damaged file short and goes on,
// so only such a record shows that something which was acknowledged is gone.
package watermark

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/eventlog/durable"
)

const (
	// FileName is the file's name in the data folder.
	FileName = "watermarks"
	// SyncInterval is how far the file may be behind after a power cut. After a crash of the process it is not behind at all.
	SyncInterval = 200 * time.Millisecond

	// The file has a slot for each name, so that one mark is one small write, and damage to a slot spares the others.
	slotBytes, maxSlots = 256, 64
	padding             = " \n\x00"
)

// Mark is how far one stream, or one writer of the log, is known to have got.
type Mark struct {
	Position uint64 `json:"position"`
	// Hash is that of the commit there, if the stream is the log.
	Hash string `json:"hash,omitempty"`
	// Until is, in Unix seconds, how long the entry there must still exist, if the stream is one whose entries end.
	Until int64 `json:"until,omitzero"`
	// Recovery names the last recovery that the log had been through. A later one has accounted for the mark.
	Recovery string `json:"recovery,omitempty"`
}

func (m Mark) isAfter(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Recovery, other.Recovery), cmp.Compare(m.Position, other.Position)) > 0
}

type slot struct {
	Name string `json:"name"`
	Mark
}

// File is safe for concurrent use. A nil File records nothing, and has no marks.
type File struct {
	file *os.File

	mu       sync.Mutex
	marks    map[string]Mark
	places   map[string]int64
	recovery string
	unsynced bool
}

// Open reads the file in a data folder, or creates it. A slot that is damaged is dropped, since its stream may well be whole.
func Open(folder string) (*File, error) {
	path := filepath.Join(folder, FileName)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, marks: map[string]Mark{}, places: map[string]int64{}}
	content := make([]byte, slotBytes*maxSlots)
	_, _ = file.ReadAt(content, 0) // what is missing reads as empty slots
	for place := range int64(maxSlots) {
		text := content[place*slotBytes : (place+1)*slotBytes]
		found, sound := decode(text)
		if sound && found.isAfter(f.marks[found.Name]) { // instances that share a folder may each have a slot for one name
			f.marks[found.Name], f.places[found.Name] = found.Mark, place
		} else if !sound && len(bytes.Trim(text, padding)) > 0 {
			slog.Warn("a part of the record of how far the streams had got is damaged, and is written anew", "file", path)
			clear(text)
		}
	}
	// Every slot is given its room now, so that a full disk cannot stop a mark.
	_, err = file.WriteAt(content, 0)
	if err := errors.Join(err, file.Sync(), durable.SyncDir(folder)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func encode(s slot) []byte {
	text, _ := json.Marshal(s) // it has only strings and numbers
	return fmt.Appendf(nil, "%08x %-*s\n", crc32.ChecksumIEEE(text), slotBytes-len("00000000 \n"), text)
}

func decode(line []byte) (found slot, sound bool) {
	sum, text, _ := bytes.Cut(bytes.Trim(line, padding), []byte(" "))
	return found, string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) && json.Unmarshal(text, &found) == nil
}

// ReadReached returns the last position of the log that a data folder has on record. It changes nothing there.
func ReadReached(folder string) (position uint64, err error) {
	content, err := os.ReadFile(filepath.Join(folder, FileName))
	var last Mark
	for text := range slices.Chunk(content, slotBytes) {
		if found, sound := decode(text); sound && found.Hash != "" && found.isAfter(last) {
			last = found.Mark
		}
	}
	return last.Position, err
}

// Follow names the last recovery that the log has been through, or "" for none. Marks from before it no longer count.
func (f *File) Follow(recovery string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recovery = max(recovery, f.lastRecovery()) // a stream that NATS has had to create anew no longer names it
	maps.DeleteFunc(f.marks, func(_ string, mark Mark) bool { return mark.Recovery < f.recovery })
}

func (f *File) lastRecovery() (last string) {
	for _, mark := range f.marks {
		last = max(last, mark.Recovery)
	}
	return last
}

// All returns the marks by their names.
func (f *File) All() map[string]Mark {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.marks)
}

// Get returns the zero Mark for a name that has none.
func (f *File) Get(name string) Mark {
	if f == nil {
		return Mark{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.marks[name]
}

// Raise records a mark, unless its position or a later one is known. It must be called before anyone is told of what is there.
func (f *File) Raise(name string, mark Mark) error {
	return f.write(name, mark, mark.Position)
}

// Release records that an entry need not exist any more. It must be called before the entry is deleted.
func (f *File) Release(name string, position uint64) error {
	isLast := position >= f.Get(name).Position
	if err := f.write(name, Mark{Position: position}, position+1); err != nil || !isLast {
		return err
	}
	return f.Sync()
}

// write replaces a mark whose position is below the given one.
func (f *File) write(name string, mark Mark, below uint64) error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.marks[name].Position >= below {
		return nil
	}
	mark.Recovery = f.recovery
	f.marks[name], f.unsynced = mark, true
	if _, err := f.file.WriteAt(encode(slot{name, mark}), f.placeOf(name)*slotBytes); err != nil {
		return fmt.Errorf("record how far %s has got: %w", name, err)
	}
	return nil
}

func (f *File) placeOf(name string) int64 {
	place, known := f.places[name]
	if known {
		return place
	}
	taken := map[int64]bool{}
	for _, other := range f.places {
		taken[other] = true
	}
	for taken[place] {
		place++
	}
	f.places[name] = place
	return place
}

// Sync makes the marks outlast a power cut.
func (f *File) Sync() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	f.unsynced = false
	f.mu.Unlock()
	return f.file.Sync()
}

// KeepSynced releases expired entries and syncs new marks every SyncInterval, until the context ends.
func (f *File) KeepSynced(ctx context.Context) {
	for ticks := time.Tick(SyncInterval); ; {
		f.releaseExpired(time.Now())
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		f.mu.Lock()
		unsynced := f.unsynced
		f.mu.Unlock()
		if unsynced {
			_ = f.Sync() // a failure leaves the marks behind, which refuses no log that is whole
		}
	}
}

// releaseExpired is Release for the entries whose time is over. NATS removes those, and they stay gone if the clock then goes back.
func (f *File) releaseExpired(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, mark := range f.marks {
		if mark.Until != 0 && now.Unix() >= mark.Until {
			mark.Until = 0
			f.marks[name], f.unsynced = mark, true
			_, _ = f.file.WriteAt(encode(slot{name, mark}), f.placeOf(name)*slotBytes) // the next Raise reports a file that cannot be written
		}
	}
}

// Close syncs the file, and closes it.
func (f *File) Close() error { return errors.Join(f.Sync(), f.file.Close()) }

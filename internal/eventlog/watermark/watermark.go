// Package watermark records, in a file outside NATS, how far each stream has reached. NATS truncates a damaged file and
// carries on, so only such a record can show that an acknowledged message is gone. Packages journal and payloads raise
// the watermarks as they write, and check them at each start.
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

	// The file has a fixed slot for each name, so that raising a mark is one small write, and damage to one slot spares
	// the rest.
	slotBytes, maxSlots = 256, 64
	padding             = " \n\x00"
)

// Mark is the last position that a stream, or one writer of the log, is known to have reached.
type Mark struct {
	Position uint64 `json:"position"`
	// Hash is the hash of the commit at that position. It is set only for the log.
	Hash string `json:"hash,omitempty"`
	// Until is the Unix time before which the entry at that position must still exist. It is set only for entries that
	// expire.
	Until int64 `json:"until,omitzero"`
	// Recovery names the log's last recovery at the time of the mark. A later recovery has dealt with any loss below
	// the mark.
	Recovery string `json:"recovery,omitempty"`
}

func (m Mark) isAfter(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Recovery, other.Recovery), cmp.Compare(m.Position, other.Position)) > 0
}

type slot struct {
	Name string `json:"name"`
	Mark
}

// File is the watermark file of a data folder. It is safe for concurrent use. A nil File records nothing and has no
// marks.
type File struct {
	file *os.File

	mu       sync.Mutex
	marks    map[string]Mark
	slots    map[string]int64
	recovery string
	unsynced bool
}

// Open reads the file in a data folder, or creates it. A damaged slot is dropped, since it says nothing about its
// stream.
func Open(folder string) (*File, error) {
	path := filepath.Join(folder, FileName)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, marks: map[string]Mark{}, slots: map[string]int64{}}
	content := make([]byte, slotBytes*maxSlots)
	_, _ = file.ReadAt(content, 0) // what is missing reads as empty slots
	for index := range int64(maxSlots) {
		text := content[index*slotBytes : (index+1)*slotBytes]
		found, valid := decode(text)
		if valid && found.isAfter(f.marks[found.Name]) { // instances that share a folder may each have a slot for one name
			f.marks[found.Name], f.slots[found.Name] = found.Mark, index
		} else if !valid && len(bytes.Trim(text, padding)) > 0 {
			slog.Warn("a slot of the watermark file is damaged, and is rewritten", "file", path)
			clear(text)
		}
	}
	// Allocate every slot now, so that a full disk cannot stop a mark from being written.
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

func decode(line []byte) (found slot, valid bool) {
	sum, text, _ := bytes.Cut(bytes.Trim(line, padding), []byte(" "))
	return found, string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) && json.Unmarshal(text, &found) == nil
}

// ReadReached returns the last position of the log that a data folder has on record. It changes nothing there.
func ReadReached(folder string) (position uint64, err error) {
	content, err := os.ReadFile(filepath.Join(folder, FileName))
	var last Mark
	for text := range slices.Chunk(content, slotBytes) {
		if found, valid := decode(text); valid && found.Hash != "" && found.isAfter(last) {
			last = found.Mark
		}
	}
	return last.Position, err
}

// SetRecovery names the log's last recovery, or "" for none. Marks from before that recovery are dropped.
func (f *File) SetRecovery(recovery string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// If NATS has had to recreate the stream, its metadata no longer names the recovery, but the marks still do.
	f.recovery = max(recovery, f.lastRecovery())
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

// Get returns a name's mark, or the zero Mark.
func (f *File) Get(name string) Mark {
	if f == nil {
		return Mark{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.marks[name]
}

// Raise records a mark, unless the name already has one at that position or later. Call it before anyone is told that
// the entry is stored.
func (f *File) Raise(name string, mark Mark) error {
	return f.write(name, mark, mark.Position)
}

// Release records that an entry is allowed to be missing. Call it before deleting the entry.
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
	f.marks[name] = mark
	f.unsynced = true
	if _, err := f.file.WriteAt(encode(slot{name, mark}), f.slotOf(name)*slotBytes); err != nil {
		return fmt.Errorf("record how far %s has got: %w", name, err)
	}
	return nil
}

// slotOf returns a name's slot, and gives a new name the first free one.
func (f *File) slotOf(name string) int64 {
	index, known := f.slots[name]
	if known {
		return index
	}
	taken := map[int64]bool{}
	for _, other := range f.slots {
		taken[other] = true
	}
	for taken[index] {
		index++
	}
	f.slots[name] = index
	return index
}

// Sync makes the marks durable.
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
			_ = f.Sync() // marks that lag behind never cause a complete log to be refused
		}
	}
}

// releaseExpired releases the entries that have expired. NATS deletes those, and they stay deleted even if the clock
// then goes back.
func (f *File) releaseExpired(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, mark := range f.marks {
		if mark.Until != 0 && now.Unix() >= mark.Until {
			mark.Until = 0
			f.marks[name] = mark
			f.unsynced = true
			_, _ = f.file.WriteAt(encode(slot{name, mark}), f.slotOf(name)*slotBytes) // the next Raise reports a file that cannot be written
		}
	}
}

// Close syncs the file, and closes it.
func (f *File) Close() error { return errors.Join(f.Sync(), f.file.Close()) }

// Package snapshot stores a service's state in a file, so that a start need not replay the whole log. Package runner
// decides when.
//
// A snapshot is a cache with no stable format: only the executable that wrote it reads it, and only under the same
// settings. It is written by reflection, so a state needs no code for it and no field can be forgotten.
//
// Pointers and maps that were shared are shared again after loading. Two kinds of sharing are not kept: a pointer to a
// field or an element, and slices that overlap. Both become copies, so what they refer to must be immutable, as events
// and policies are. At panics for a type that could hold the first kind.
//
// A field tagged snapshot:"-" is left out. A []byte tagged snapshot:"append-only" is not copied during a capture.
package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/remit-gateway/remit/events"
)

const bufferBytes = 256 << 10

// The reasons for which a file is not read.
var (
	ErrDamaged = errors.New("it is damaged")
	ErrForeign = errors.New("it was written by another build of Remit, or under other settings")
)

// File is the snapshot of one state. The state consists of parts, each given as a pointer. The file holds a fingerprint
// of the build and settings, a Mark, the parts, and a SHA-256 of all that. A File is not safe for concurrent use.
type File struct {
	path        string
	plans       planner
	fingerprint []byte
	unusable    error
}

// At returns the snapshot file at a path. Pass the parts of an empty state: they hold the settings, which go into the
// fingerprint.
// The empty state must encode to the same bytes every time, so it may hold no map with more than one entry.
func At(path string, empty ...any) *File {
	f := &File{path: path, plans: planner{}}
	// Hash the executable now, before an upgrade can replace it.
	build, err := executableHash()
	sum := sha256.New()
	sum.Write(build)
	_ = f.Capture(empty...).writeTo(sum)
	f.plans.refuseInnerPointers()
	f.fingerprint, f.unusable = sum.Sum(nil), err
	return f
}

var executableHash = sync.OnceValues(func() ([]byte, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	sum := xxhash.New() // SHA-256 would add a third of a second to each start
	_, err = io.Copy(sum, program)
	return sum.Sum(nil), err
})

func (f *File) code(c *coder, parts []any) {
	for _, part := range parts {
		c.graph(reference{reflect.ValueOf(part).UnsafePointer(), f.plans.of(reflect.TypeOf(part).Elem())})
	}
}

// Image is an encoded state. Later changes to the state do not affect it.
type Image [][]byte

// Mark names the last commit that a snapshot includes. The snapshot is valid only for a log that has this commit.
type Mark struct {
	Position uint64
	Hash     events.Hash
}

// Capture encodes a state in memory. It does no I/O, and takes time in proportion to the number of objects.
func (f *File) Capture(parts ...any) Image {
	c := &coder{numbers: map[reference]uint64{}}
	f.code(c, parts)
	return append(c.image, c.out)
}

func (image Image) writeTo(to io.Writer) error {
	buffered := bufio.NewWriterSize(to, bufferBytes)
	for _, piece := range image {
		_, _ = buffered.Write(piece) // Flush reports it
	}
	return buffered.Flush()
}

// Save replaces the file. It does not sync, because Load detects a file that a crash has cut short.
func (f *File) Save(image Image, mark Mark) error {
	if err := cmp.Or(f.unusable, os.MkdirAll(filepath.Dir(f.path), 0o700)); err != nil {
		return err
	}
	dir, unfinished := filepath.Dir(f.path), filepath.Base(f.path)+".new-*"
	left, _ := fs.Glob(os.DirFS(dir), unfinished)
	// Remove the temporary files that a crash has left. A recent one may be another instance's.
	for _, name := range left {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	file, err := os.CreateTemp(dir, unfinished)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	sum := sha256.New()
	both := io.MultiWriter(file, sum)
	_, headErr := both.Write(f.fingerprint)
	err = cmp.Or(binary.Write(both, binary.BigEndian, mark), image.writeTo(both))
	_, tailErr := file.Write(sum.Sum(nil))
	if err := cmp.Or(headErr, err, tailErr, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.path)
}

// Load fills the parts. After an error they must not be used.
func (f *File) Load(parts ...any) (mark Mark, err error) {
	file, err := os.Open(f.path)
	if err != nil {
		return mark, err
	}
	defer file.Close()
	content, err := f.check(file)
	if err == nil {
		err = binary.Read(content, binary.BigEndian, &mark)
	}
	if err != nil {
		return mark, err
	}
	c := &coder{in: bufio.NewReaderSize(content, bufferBytes)}
	f.code(c, parts)
	return mark, c.err
}

// check verifies the file's checksum and fingerprint. It must come before any decoding, which trusts every byte.
func (f *File) check(file *os.File) (content io.Reader, err error) {
	size, err := file.Seek(-sha256.Size, io.SeekEnd)
	head, tail, sum := make([]byte, sha256.Size), make([]byte, sha256.Size), sha256.New()
	_, tailErr := io.ReadFull(file, tail)
	_, headErr := file.ReadAt(head, 0)
	_, sumErr := io.Copy(sum, io.NewSectionReader(file, 0, size))
	switch {
	case cmp.Or(err, tailErr, headErr, sumErr) != nil || !bytes.Equal(tail, sum.Sum(nil)):
		return nil, ErrDamaged
	case !bytes.Equal(head, f.fingerprint):
		return nil, ErrForeign
	}
	return io.NewSectionReader(file, sha256.Size, size-sha256.Size), nil
}

// Discard removes the file, if there is one.
func (f *File) Discard() { _ = os.Remove(f.path) }

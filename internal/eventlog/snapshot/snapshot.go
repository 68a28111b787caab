// Package snapshot stores a service's state in a file, as it is in memory, so that a start need not replay the whole log.
//
// A snapshot is a cache, and has no format to keep: only the executable that wrote it reads it, under the same settings.
// So a state needs no code for it, and no field can be forgotten. Pointers and maps that were shared are shared again.
// A pointer to a field or an element, and a slice that overlaps another, become copies: what they lead to must not change,
// as events and policies never do, and a type that could break the first of these rules is refused.
//
// A field tagged snapshot:"-" is left out. Bytes tagged snapshot:"only grows" are not copied until they are saved.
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

// File is where one state is kept, in parts that are each given as a pointer. It holds a fingerprint, a Mark, the parts, and the SHA-256 of all.
// It is not safe for concurrent use.
type File struct {
	path        string
	plans       planner
	fingerprint []byte
	unusable    error
}

// At returns the file at a path. The parts are those of before anything has happened, which have the settings.
func At(path string, empty ...any) *File {
	f := &File{path: path, plans: planner{}}
	// Read now, before an upgrade can put another at its path.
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
	sum := xxhash.New() // it only tells builds apart, and SHA-256 would add a third of a second to each start
	_, err = io.Copy(sum, program)
	return sum.Sum(nil), err
})

func (f *File) code(c *coder, parts []any) {
	for _, part := range parts {
		c.whole(reference{reflect.ValueOf(part).UnsafePointer(), f.plans.of(reflect.TypeOf(part).Elem())})
	}
}

// Image is a state at one moment. The state may change once it has been taken.
type Image [][]byte

// Mark is the commit that a log must have for a snapshot to be of it.
type Mark struct {
	Position uint64
	Hash     events.Hash
}

// Capture takes time for each object, and does no I/O.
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

// Save replaces the file. It is not synced: one that a crash has cut is damaged.
func (f *File) Save(image Image, mark Mark) error {
	if err := cmp.Or(f.unusable, os.MkdirAll(filepath.Dir(f.path), 0o700)); err != nil {
		return err
	}
	dir, unfinished := filepath.Dir(f.path), filepath.Base(f.path)+".new-*"
	left, _ := fs.Glob(os.DirFS(dir), unfinished)
	for _, name := range left { // by a crash, unless another instance is writing it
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

// check comes before any decoding, which trusts each byte.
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

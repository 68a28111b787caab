package backup

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// File is a backup that has been checked from end to end.
type File struct {
	file     *os.File
	archive  *zip.Reader
	manifest manifest
	keys     keySet
}

// Open reads and checks all of a backup. It refuses one that is damaged, truncated or of a later format. An encrypted
// backup needs the identity of one of its recipients.
func Open(ctx context.Context, name string, identities ...age.Identity) (*File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	archive, err := openArchive(file, identities)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	f := &File{file: file, archive: archive, keys: keySet{files: map[string][]byte{}}}
	if err := f.check(ctx); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("%s cannot be restored: %w", name, err)
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Summary says what the backup holds.
func (f *File) Summary() Summary { return f.manifest.Summary }

// check reads the manifest, and verifies that every entry matches its hash, that no stream is missing, and that the
// keys are those of the log.
func (f *File) check(ctx context.Context) error {
	encoded, err := f.read(manifestEntry, maxManifestBytes)
	if err == nil {
		err = json.Unmarshal(encoded, &f.manifest, jsonv1.DefaultOptionsV1())
	}
	// The format is checked before the error, because a later format may well fail to decode.
	if format := f.manifest.Format; format > FormatVersion {
		return fmt.Errorf("it has the format %d, and this version of Remit reads only %d", format, FormatVersion)
	}
	if err != nil {
		return fmt.Errorf("its manifest is damaged: %w", err)
	}
	for name, hash := range f.manifest.SHA256 {
		err := f.checkEntry(ctx, name, hash)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("its entry %s is damaged: %w", name, err)
		}
	}
	for _, name := range allStreams {
		info, listed := f.manifest.Streams[name]
		if !listed && name == definitionsStream {
			continue
		}
		if info.Config.Name != name || f.manifest.SHA256[streamsFolder+name] == "" {
			return fmt.Errorf("it lacks the stream %s", name)
		}
	}
	f.keys.ring, err = keyring.Parse(keysFolder, f.keys.files)
	if err != nil {
		return err
	}
	if journal.KeyringOf(f.manifest.Streams[journal.Stream].Config).Check(keysFolder, f.keys.ring) != nil {
		return errors.New("its keys do not belong to its log")
	}
	return nil
}

// checkEntry compares an entry with its hash in the manifest. If the entry is a key, it is kept in f.keys.
func (f *File) checkEntry(ctx context.Context, name, want string) error {
	entry, err := f.archive.Open(name) // this refuses a name that leads out of the archive
	if err != nil {
		return err
	}
	defer entry.Close()
	hash := sha256.New()
	content := io.TeeReader(contextReader{ctx, entry}, hash)
	folder, base := path.Split(name)
	switch {
	case name == rootKeyEntry:
		f.keys.root, err = readAtMost(content, name, maxKeyBytes)
	case folder == keysFolder && len(f.keys.files) < maxKeyFiles:
		f.keys.files[base], err = readAtMost(content, name, maxKeyBytes)
	case folder == streamsFolder && slices.Contains(allStreams, base):
		_, err = io.Copy(io.Discard, content)
	default:
		err = errors.New("a backup has no such entry")
	}
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != want {
		err = errors.New("it does not match its hash")
	}
	return err
}

func (f *File) read(name string, limit int) ([]byte, error) {
	entry, err := f.archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return readAtMost(entry, name, limit)
}

// contextReader is a reader that fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}

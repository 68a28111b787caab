package backup

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"filippo.io/age"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// File is a backup that has been checked from end to end.
type File struct {
	file     *os.File
	archive  *zip.Reader
	manifest manifest
	keys     keys
}

// Open reads the whole of a backup, and refuses one that is damaged, cut short or of a later format.
// One that is encrypted needs the identity of one of its recipients.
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
	f := &File{file: file, archive: archive, keys: keys{files: map[string][]byte{}}}
	if err := f.check(ctx); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("%s cannot be restored: %w", name, err)
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Summary says what it holds.
func (f *File) Summary() Summary { return f.manifest.Summary }

func (f *File) check(ctx context.Context) error {
	encoded, err := f.read(manifestEntry, maxManifestBytes)
	if err == nil {
		err = json.Unmarshal(encoded, &f.manifest)
	}
	if format := f.manifest.Format; format > FormatVersion {
		return fmt.Errorf("it has the format %d, and this version of Remit reads only %d", format, FormatVersion)
	} else if err != nil {
		return fmt.Errorf("its manifest is damaged: %w", err)
	}
	for name, hash := range f.manifest.SHA256 {
		if err := f.checkEntry(ctx, name, hash); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("its entry %s is damaged: %w", name, err)
		}
	}
	for _, name := range allStreams {
		head, described := f.manifest.Streams[name]
		if (described || name != definitionsStream) && (head.Config.Name != name || f.manifest.SHA256[streamsFolder+name] == "") {
			return fmt.Errorf("it lacks the stream %s", name)
		}
	}
	if f.keys.ring, err = keyring.Parse(keysFolder, f.keys.files); err != nil {
		return err
	} else if journal.KeyringOf(f.manifest.Streams[journal.Stream].Config).Check(keysFolder, f.keys.ring) != nil {
		return errors.New("its keys do not belong to its log")
	}
	return nil
}

// checkEntry also keeps the entry, if it is a key.
func (f *File) checkEntry(ctx context.Context, name, want string) error {
	entry, err := f.archive.Open(name) // which refuses a name that leads out of the archive
	if err != nil {
		return err
	}
	defer entry.Close()
	hash := sha256.New()
	content := io.TeeReader(interruptible{ctx, entry}, hash)
	switch folder, base := path.Split(name); {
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

// interruptible is a reader that ends with its context.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (i interruptible) Read(buffer []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.Reader.Read(buffer)
}

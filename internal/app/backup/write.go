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
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// Write streams a backup, while Remit may be deciding. It changes neither the server nor the keys.
// It verifies the log before it writes the manifest, so after any error what was written is no backup that Open takes.
func Write(ctx context.Context, js jetstream.JetStream, paths KeyPaths, to io.Writer) (Summary, error) {
	k, err := readKeys(paths)
	if err != nil {
		return Summary{}, fmt.Errorf("read the keys: %w", err)
	}
	if err := CheckFinished(ctx, js); err != nil {
		return Summary{}, err
	}
	switch log, err := js.Stream(ctx, journal.Stream); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return Summary{}, errors.New("there is no log to back up")
	case err != nil:
		return Summary{}, fmt.Errorf("find the log: %w", err)
	default:
		if err := journal.KeyringOf(log.CachedInfo().Config).Check(paths.Folder, k.ring); err != nil {
			return Summary{}, err
		}
	}

	w := &writer{archive: zip.NewWriter(to), manifest: manifest{
		Format: FormatVersion, Summary: Summary{TakenAt: time.Now().UTC(), HasRootKey: k.root != nil},
		Streams: map[string]streamHead{}, SHA256: map[string]string{},
	}}
	for _, name := range allStreams {
		if err := w.addStream(ctx, js, name); err != nil {
			return Summary{}, fmt.Errorf("copy the stream %s: %w", name, err)
		}
	}
	w.Commits = w.Streams[journal.Stream].State.LastSeq
	if w.Root, err = verifyLog(ctx, js, k.ring, w.Commits); err != nil {
		return Summary{}, err
	}
	if err := w.addKeys(k); err != nil {
		return Summary{}, err
	}
	return w.Summary, w.finish()
}

type writer struct {
	archive *zip.Writer
	manifest
}

func (w *writer) add(name string, write func(io.Writer) error) error {
	header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: w.TakenAt}
	header.SetMode(0o600)
	entry, err := w.archive.CreateHeader(header)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = write(io.MultiWriter(entry, hash))
	w.SHA256[name] = hex.EncodeToString(hash.Sum(nil))
	return err
}

func (w *writer) addStream(ctx context.Context, js jetstream.JetStream, name string) error {
	if _, err := js.Stream(ctx, name); name == definitionsStream && errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return w.add(streamsFolder+name, func(entry io.Writer) (err error) {
		w.Streams[name], err = download(ctx, js.Conn(), name, entry)
		return err
	})
}

func (w *writer) addKeys(k *keys) error {
	entries := map[string][]byte{}
	for name, content := range k.files {
		entries[keysFolder+name] = content
	}
	if k.root != nil {
		entries[rootKeyEntry] = k.root
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := w.add(name, writing(entries[name])); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) finish() error {
	encoded, err := json.MarshalIndent(w.manifest, "", "  ")
	if err != nil {
		return err
	}
	if err := w.add(manifestEntry, writing(encoded)); err != nil {
		return err
	}
	return w.archive.Close()
}

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}

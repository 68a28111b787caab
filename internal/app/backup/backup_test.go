package backup_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func must[T any](value T, err error) T { return testbed.Must(value, err) }

// expect fails the test unless the error contains want or, if want is empty, is nil.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), cmp.Or(want, "<nil>")) {
		t.Fatalf("got %v; want %s", err, cmp.Or(want, "no error"))
	}
}

// installation is a NATS server and a place for keys.
type installation struct {
	t *testing.T
	backup.Target
}

func emptyInstallation(t *testing.T, js jetstream.JetStream) installation {
	dir := t.TempDir()
	keys := backup.KeyPaths{Folder: filepath.Join(dir, "keys"), RootKey: filepath.Join(dir, "admin.key")}
	return installation{t, backup.Target{JetStream: js, Replicas: 1, Keys: keys, NothingLost: true}}
}

// usedInstallation has Remit's streams and keys, and a log of three commits, of which the second has 100 KiB.
func usedInstallation(t *testing.T) installation {
	s := emptyInstallation(t, testbed.StartNATS(t).JS)
	log := testbed.NewLog()
	must(keyring.Secret(s.Keys.RootKey, rand.Text))
	expect(t, s.openLog(), "")
	s.payloads()
	must(payloads.OpenVault(t.Context(), s.JetStream, payloads.SigningKeysStream, keyring.History{{1}}, 1))
	for _, size := range []int{1, 100 << 10, 1} {
		s.publish(log.Append(events.Registry, &events.PolicyChunk{Text: strings.Repeat("x", size)}))
	}
	return s
}

func (s installation) publish(commit *events.Commit) {
	must(s.JetStream.Publish(s.t.Context(), commit.Subject, commit.Bytes))
}

// openLog opens or creates the log, as a start of Remit does.
func (s installation) openLog() error {
	_, err := journal.Open(s.t.Context(), s.JetStream, must(keyring.Open(s.Keys.Folder)).ID(), s.Replicas)
	return err
}

func (s installation) payloads() *payloads.Store {
	return must(payloads.Open(s.t.Context(), s.JetStream, must(keyring.Open(s.Keys.Folder)).Payloads, 1))
}

func (s installation) tryBackup() ([]byte, error) {
	var file bytes.Buffer
	_, err := backup.Write(s.t.Context(), s.JetStream, s.Keys, &file)
	return file.Bytes(), err
}

func (s installation) restore(content []byte) error {
	path := filepath.Join(s.t.TempDir(), "backup")
	must(0, os.WriteFile(path, content, 0o600))
	file, err := backup.Open(s.t.Context(), path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Restore(s.t.Context(), s.Target)
	return err
}

func (s installation) hasStreamsAndKeys(streams, keys int) {
	s.t.Helper()
	files, _ := os.ReadDir(s.Keys.Folder)
	if got := must(s.JetStream.AccountInfo(s.t.Context())).Streams; got != streams || len(files) != keys {
		s.t.Errorf("there are %d streams and %d keys; want %d and %d", got, len(files), streams, keys)
	}
}

func TestPayloadsKeepTheirPositionsAndLifetimes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	from := usedInstallation(t)
	to := emptyInstallation(t, testbed.StartNATS(t).JS)
	const kind payloads.Kind = "test"
	large := make([]byte, 900<<10)
	_, _ = rand.Read(large)
	store := from.payloads()
	put := func(lifetime time.Duration) string {
		return must(store.Put(ctx, payloads.Owner{Kind: kind, Tenant: "acme"}, large, lifetime))
	}
	var refs []string
	for range 14 { // more than NATS sends before it awaits an acknowledgement
		refs = append(refs, put(time.Hour))
	}
	deleted := map[string]bool{refs[0]: true, refs[5]: true, put(time.Hour): true}
	for ref := range deleted {
		expect(t, store.Delete(ctx, ref, kind, ""), "")
	}
	put(2 * time.Second)
	definitions := must(from.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: mcpclient.ArchiveBucket}))
	must(definitions.PutString(ctx, "hash", "definition"))

	expect(t, to.restore(must(from.tryBackup())), "")
	expect(t, to.openLog(), "")
	for _, ref := range refs {
		if content := must(to.payloads().Find(ctx, ref, kind, "")); bytes.Equal(content, large) == deleted[ref] {
			t.Errorf("%s has %d bytes", ref, len(content))
		}
	}
	testbed.Eventually(t, "the short-lived payload expires", func() bool {
		state := must(to.JetStream.Stream(ctx, payloads.Stream)).CachedInfo().State
		return state.Msgs == 2*12 && state.LastSeq == 2*16
	})
	restoredDefinitions := must(to.JetStream.KeyValue(ctx, mcpclient.ArchiveBucket))
	if got := must(restoredDefinitions.Get(ctx, "hash")).Value(); string(got) != "definition" {
		t.Errorf("the definition is %q", got)
	}
}

func TestABackupCreatesNothingAndRefusesWhatCouldNotBeRestored(t *testing.T) {
	t.Parallel()
	s := usedInstallation(t)
	bare := emptyInstallation(t, testbed.StartNATS(t).JS)
	refuses := func(s installation, want string) {
		t.Helper()
		written, err := s.tryBackup()
		expect(t, err, want)
		expect(t, bare.restore(written), "is not a backup")
	}
	refuses(bare, "read the keys")
	bare.hasStreamsAndKeys(0, 0)
	must(keyring.Open(bare.Keys.Folder))
	refuses(bare, "there is no log")
	bare.hasStreamsAndKeys(0, 4)

	mixed := s
	mixed.Keys = bare.Keys
	refuses(mixed, "written with other keys")
	expect(t, os.Remove(filepath.Join(bare.Keys.Folder, "signing.key")), "")
	refuses(mixed, "signing.key is missing")
	bare.hasStreamsAndKeys(0, 3)

	s.publish(testbed.NewLog().Append(events.Registry, &events.PolicyChunk{}))
	refuses(s, "the log fails at position 3")
}

// repacked returns a valid archive in which one entry is changed. An entry that becomes empty is left out.
func repacked(file []byte, name string, change func(string) string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, entry := range must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		content := string(must(io.ReadAll(must(entry.Open()))))
		if entry.Name == name {
			content = change(content)
		}
		if content != "" {
			must(io.WriteString(must(archive.Create(entry.Name)), content))
		}
	}
	must(0, archive.Close())
	return packed.Bytes()
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	from := usedInstallation(t)
	to := emptyInstallation(t, testbed.StartNATS(t).JS)
	file := must(from.tryBackup())
	replacing := func(old, replacement string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, old, replacement) }
	}
	for want, damaged := range map[string][]byte{
		"cut short":                     file[:len(file)-1],
		"does not match its hash":       repacked(file, "keys/signing.key", strings.ToUpper),
		"REMIT_PAYLOAD_KEYS is damaged": repacked(file, "streams/REMIT_PAYLOAD_KEYS", func(string) string { return "" }),
		"manifest is damaged":           bytes.Replace(file, []byte(`"commits": 3`), []byte(`"commits": 2`), 1),
		"it has the format 2":           repacked(file, "manifest.json", replacing(`"remit_backup": 1`, `"remit_backup": 2`)),
		"lacks the stream REMIT_LOG":    repacked(file, "manifest.json", replacing(`"name": "REMIT_LOG"`, `"name": "OTHER"`)),
		"keys do not belong to its log": repacked(file, "manifest.json", replacing(`"remit.keyring": "`, `"remit.keyring": "0`)),
	} {
		expect(t, to.restore(damaged), want)
	}
	expect(t, from.restore(file), "there is already a log")
	from.hasStreamsAndKeys(4, 4)

	must(keyring.Secret(to.Keys.RootKey, rand.Text))
	expect(t, to.restore(file), "other keys than the backup's in "+to.Keys.RootKey)
	expect(t, os.Remove(to.Keys.RootKey), "")
	to.Replicas = 3
	expect(t, to.restore(file), "replicas")
	to.hasStreamsAndKeys(0, 0)

	must(payloads.OpenVault(t.Context(), to.JetStream, payloads.Stream, keyring.History{{1}}, 1))
	expect(t, to.restore(file), "already a stream REMIT_PAYLOADS")
	to.hasStreamsAndKeys(1, 0)
}

func TestARestoreThatFailsInTheLogBlocksAStartAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	from := usedInstallation(t)
	file := must(from.tryBackup())
	smaller := usedInstallation(t)
	smaller.Keys = from.Keys
	expect(t, smaller.JetStream.DeleteStream(t.Context(), journal.Stream), "")
	expect(t, smaller.openLog(), "")
	smaller.publish(testbed.NewLog().Append(events.Registry, &events.PolicyChunk{}))
	fitting := must(smaller.tryBackup())

	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " servers"), func(t *testing.T) {
			t.Parallel()
			servers := testbed.StartServers(t, nodes, &server.Options{MaxPayload: 64 << 10})
			conn := must(natsd.Connect(servers[0]))
			t.Cleanup(conn.Close)
			to := emptyInstallation(t, must(jetstream.New(conn)))
			to.Replicas = nodes

			expect(t, to.restore(file), "exceeds maximum payload size")
			expect(t, backup.CheckFinished(t.Context(), to.JetStream), "restore has not finished")
			if nodes == 1 { // a cluster does not answer for the failed stream at all
				expect(t, to.openLog(), "written with other keys")
				expect(t, to.JetStream.DeleteStream(t.Context(), journal.Stream), "")
				expect(t, to.openLog(), "subjects overlap")
				expect(t, to.restore(file), "exceeds maximum payload size")
			}
			_, err := to.tryBackup()
			expect(t, err, "restore has not finished")

			expect(t, to.restore(fitting), "")
			expect(t, to.openLog(), "")
			expect(t, backup.CheckFinished(t.Context(), to.JetStream), "")
			expect(t, to.restore(fitting), "there is already a log")
		})
	}
}

func TestAFileIsWrittenCompletelyOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	write := func(text string, end error) error {
		return durable.WriteNew(path, func(file io.Writer) error {
			must(io.WriteString(file, text))
			return end
		})
	}
	expect(t, write("half", errors.New("broken")), "broken")
	expect(t, write("first", nil), "")
	expect(t, write("second", nil), "already exists")
	text := must(os.ReadFile(path))
	files := must(os.ReadDir(dir))
	if string(text) != "first" || len(files) != 1 || must(os.Stat(path)).Mode() != 0o600 {
		t.Errorf("it holds %q, among %v", text, files)
	}
}

package keyring

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// damages returns a file's content with each of its bits flipped, cut at each length, and zeroed.
func damages(content []byte) (damaged [][]byte) {
	for at := range content {
		for bit := range 8 {
			flipped := slices.Clone(content)
			flipped[at] ^= 1 << bit
			damaged = append(damaged, flipped)
		}
		damaged = append(damaged, content[:at])
	}
	return append(damaged, make([]byte, len(content)))
}

func TestAKeyringIsPrivateAndStaysTheSame(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	first := must(Open(dir))
	if !reflect.DeepEqual(first, must(Open(dir))) || first.Digests[0] == first.Payloads[0] {
		t.Fatal("the keys differ between starts, or are all one")
	}
	path := filepath.Join(dir, DigestsFile)
	if info := must(os.Stat(path)); info.Mode().Perm() != 0o600 {
		t.Errorf("a key has the mode %v", info.Mode())
	}
	check(os.WriteFile(path, []byte("abc"), 0o600))
	if _, err := Open(dir); err == nil {
		t.Error("a damaged key is taken, or replaced")
	}
}

func TestAnyDamageToAKeyringIsNamedOrChangesNothing(t *testing.T) {
	ring := &Keyring{Digests: History{newKey()}, Payloads: History{newKey(), newKey()}, Signing: History{{}, newKey()}, Checkpoints: History{newKey()}}
	for _, name := range Files() {
		files := map[string][]byte{}
		for _, name := range Files() {
			files[name] = []byte(ring.Of(name).text() + "\n")
		}
		for _, files[name] = range damages(files[name]) {
			read, err := Parse("keys", files)
			switch err = errors.Join(err, ring.Record().Check("keys", read)); {
			case err == nil && !reflect.DeepEqual(read, ring):
				t.Fatalf("%q is taken for %s", files[name], name)
			case err != nil && (!strings.HasPrefix(err.Error(), "keys/"+name) || strings.Contains(err.Error(), "\n")):
				t.Fatalf("damage to %s alone gives: %v", name, err)
			}
		}
	}
}

func TestAReplacedFileIsTakenBeforeItsRecordAndTheEarlierOneNotAfter(t *testing.T) {
	dir := t.TempDir()
	first := must(Open(dir))
	for _, record := range []Record{first.Record(), {ID: first.ID()}} {
		second := must(record.Replace(dir, []string{PayloadsFile}, false))
		if err := record.Check(dir, second); err != nil || second.Payloads[0] != first.Payloads[0] || second.Payloads.Generation() != 1 {
			t.Errorf("the new file is refused, or lacks a key: %v", err)
		}
		if second.Record().Check(dir, first) == nil {
			t.Error("the earlier file is taken again")
		}
	}
}

func TestOnlyAFileThatIsNotIntactIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	ring := must(Open(dir))
	marked, unmarked := ring.Record(), Record{ID: ring.ID()}
	outcome := func(record Record, lost bool, names ...string) string {
		if _, err := record.Replace(dir, names, lost); err != nil {
			return err.Error()
		}
		return "replaced"
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	}
	expect(outcome(marked, true, PayloadsFile), "is intact")
	expect(outcome(unmarked, true, PayloadsFile), "is intact")

	check((&Keyring{Payloads: History{newKey()}}).Save(dir, PayloadsFile))
	expect(outcome(marked, false, PayloadsFile), "payloads.key is damaged")
	expect(outcome(marked, false, SigningFile), "payloads.key is damaged")
	expect(outcome(marked, true, PayloadsFile), "replaced")
	expect(outcome(unmarked, true, PayloadsFile), "one of digests.key")
	expect(outcome(unmarked, true, Files()...), "replaced")

	flipped := ring.Payloads[0]
	flipped[7] ^= 0x20
	check((&Keyring{Payloads: History{flipped}}).Save(dir, PayloadsFile))
	expect(outcome(unmarked, false, SigningFile), "payloads.key is damaged")
	expect(outcome(unmarked, true, SigningFile), "payloads.key is damaged")
	expect(outcome(unmarked, true, PayloadsFile), "replaced")

	check(os.Remove(filepath.Join(dir, PayloadsFile)))
	expect(outcome(unmarked, true, PayloadsFile), "replaced")
	ring.Payloads = History{newKey(), newKey(), newKey()}
	if replaced := must(ring.Record().Replace(dir, []string{PayloadsFile}, true)); replaced.Payloads.Generation() != 3 {
		t.Errorf("the new key has the generation %d, which a lost one had", replaced.Payloads.Generation())
	}
	ring.Payloads = make(History, MaxGenerations)
	expect(outcome(ring.Record(), true, PayloadsFile), "which is the most")
}

func TestAnyDamageToACheckedSecretIsNamedOrChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	secret := must(CheckedSecret(path, rand.Text))
	for _, file := range []string{path, path + ChecksumSuffix} {
		whole := must(os.ReadFile(file))
		for _, damaged := range damages(whole) {
			check(os.WriteFile(file, damaged, 0o600))
			if read, err := CheckedSecret(path, rand.Text); (err == nil && read != secret) || (err != nil && !strings.Contains(err.Error(), file)) {
				t.Fatalf("%q in %s gives %q (%v)", damaged, file, read, err)
			}
		}
		check(os.WriteFile(file, whole, 0o600))
	}
	check(os.Remove(path))
	if fresh := must(CheckedSecret(path, rand.Text)); fresh == secret || fresh != must(CheckedSecret(path, rand.Text)) {
		t.Error("a deleted secret is not replaced once")
	}
}

func TestADigestDependsOnKeyAndTenantAndGivesItsHashBack(t *testing.T) {
	digester, hash := NewDigester(History{{1}}), sha256.Sum256([]byte("{}"))
	digest := digester.Digest("acme", hash)
	if digest != NewDigester(History{{1}}).Digest("acme", hash) || digest == digester.Digest("globex", hash) || digest == NewDigester(History{{2}}).Digest("acme", hash) {
		t.Error("digests must be equal for the same key and tenant, and only then")
	}
	if back, err := digester.Hash("acme", digest); err != nil || !bytes.Equal(back, hash[:]) {
		t.Errorf("got %x (%v)", back, err)
	}
}

func TestADigestIsReadUnderTheKeyThatMadeIt(t *testing.T) {
	before, after, lost := NewDigester(History{{1}}), NewDigester(History{{1}, {2}}), NewDigester(History{{}, {2}})
	hash := sha256.Sum256([]byte("{}"))
	earlier, later := before.Digest("acme", hash), after.Digest("acme", hash)
	if later[:20] == earlier[:20] || after.DigestLike(earlier, "acme", hash) != earlier || after.DigestLike("", "acme", hash) != later || lost.DigestLike(earlier, "acme", hash) != later {
		t.Error("a digest is made under the wrong key")
	}
	if all := slices.Collect(after.Digests("acme", hash)); !slices.Equal(all, []string{later, earlier}) {
		t.Errorf("all digests are %v", all)
	}
	if !bytes.Equal(must(after.Hash("acme", earlier)), hash[:]) || !bytes.Equal(must(after.Hash("acme", later)), hash[:]) {
		t.Error("a digest gives the wrong hash")
	}
	if _, err := lost.Hash("acme", earlier); !errors.Is(err, ErrLost) {
		t.Errorf("a lost key gives %v", err)
	}
	if _, err := before.Hash("acme", later); err == nil || errors.Is(err, ErrLost) {
		t.Errorf("a later key gives %v", err)
	}
}

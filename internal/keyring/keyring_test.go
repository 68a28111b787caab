package keyring

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"
)

func TestAKeyringIsPrivateAndStaysTheSame(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	first, err := Open(dir)
	if again, againErr := Open(dir); err != nil || againErr != nil || *first != *again || first.Digests == first.Payloads {
		t.Fatalf("the keys differ between starts, or are all one (%v, %v)", err, againErr)
	}
	path := filepath.Join(dir, "digests.key")
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("a key has the mode %v", info.Mode())
	}
	if err := os.WriteFile(path, []byte("abc"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil {
		t.Error("a damaged key is taken, or replaced")
	}
}

func TestADigestDependsOnKeyAndTenantAndGivesItsHashBack(t *testing.T) {
	digester, hash := NewDigester(Key{1}), sha256.Sum256([]byte("{}"))
	digest := digester.Digest("acme", hash)
	if digest != NewDigester(Key{1}).Digest("acme", hash) || digest == digester.Digest("globex", hash) || digest == NewDigester(Key{2}).Digest("acme", hash) {
		t.Error("digests must be equal for the same key and tenant, and only then")
	}
	if back, err := digester.Hash("acme", digest); err != nil || !bytes.Equal(back, hash[:]) {
		t.Errorf("got %x (%v)", back, err)
	}
}

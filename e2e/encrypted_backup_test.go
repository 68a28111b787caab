package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// runAge runs a program of age's own.
func runAge(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = []string{}
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return string(output)
}

// ageKey returns the file of a new private key, and its public key.
func ageKey(t *testing.T, options ...string) (identity, recipient string) {
	identity = saved(t, runAge(t, "age-keygen", options...))
	return identity, strings.TrimSpace(runAge(t, "age-keygen", "-y", identity))
}

func sshKey(t *testing.T) (identity, recipient string) {
	public, private, _ := ed25519.GenerateKey(nil)
	return saved(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))), string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))))
}

func TestAnEncryptedBackupIsReadByRemitAndByAge(t *testing.T) {
	t.Parallel()
	w, file := start(t, "", noEngine), filepath.Join(t.TempDir(), "backup.zip.age")
	identity, recipient := ageKey(t)
	sshIdentity, sshRecipient := sshKey(t)
	quantumIdentity, quantumRecipient := ageKey(t, "-pq")
	restore := func(file string, args ...string) []string {
		return append([]string{"restore", file, "--data", t.TempDir()}, args...)
	}

	secret := strings.Fields(string(must(os.ReadFile(identity))))
	for _, bad := range []string{"", "age1nonsense", secret[len(secret)-1]} {
		refusal := w.refused("backup", file, "--data", w.Data, "--recipient", bad)
		contains(t, refusal, "recipient 1 is not a public key")
		equal(t, "a private key is repeated", strings.Contains(refusal, "AGE-SECRET"), false)
	}
	contains(t, w.cli("backup", file, "--data", w.Data, "--recipient", recipient, "--recipient", sshRecipient), "encrypted")
	encrypted := must(os.ReadFile(file))
	equal(t, "the root key is in the clear", strings.Contains(string(encrypted), w.RootKey), false)

	plain := saved(t, runAge(t, "age", "--decrypt", "--identity", identity, file))
	piped := saved(t, w.cli("backup", "-", "--data", w.Data, "--recipient", quantumRecipient))
	for _, args := range [][]string{
		restore(file, "--identity", sshIdentity), restore(plain), restore(piped, "--identity", identity, "--identity", quantumIdentity),
		restore(saved(t, runAge(t, "age", "--recipient", recipient, plain)), "--identity", identity),
		restore(file, "--identity", saved(t, strings.ReplaceAll(string(must(os.ReadFile(identity))), "\n", " \r\n \n"))),
	} {
		contains(t, w.cli(args...), "Restored and verified")
	}

	flipped := slices.Clone(encrypted)
	flipped[len(flipped)/2] ^= 1
	contains(t, w.refused(restore(file)...), "is encrypted", "--identity")
	contains(t, w.refused(restore(file, "--identity", quantumIdentity)...), "none of the identities")
	contains(t, w.refused(restore(file, "--identity", saved(t, recipient))...), "neither a private key")
	contains(t, w.refused(restore(saved(t, runAge(t, "age", "--armor", "--recipient", recipient, plain)), "--identity", identity)...), "age --decrypt")
	for _, damaged := range [][]byte{flipped, encrypted[:len(encrypted)-1]} {
		contains(t, w.refused(restore(saved(t, string(damaged)), "--identity", identity)...), "damaged")
	}
}

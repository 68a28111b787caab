package durability_test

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

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// runAge runs age or age-keygen with an empty environment, and returns its output.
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
	identity = testkit.TempFile(t, runAge(t, "age-keygen", options...))
	return identity, strings.TrimSpace(runAge(t, "age-keygen", "-y", identity))
}

func sshKey(t *testing.T) (identity, recipient string) {
	public, private, _ := ed25519.GenerateKey(nil)
	return testkit.TempFile(t,
			string(pem.EncodeToMemory(testbed.Must(ssh.MarshalPrivateKey(private, ""))))), string(
			ssh.MarshalAuthorizedKey(testbed.Must(ssh.NewPublicKey(public))))
}

func TestAnEncryptedBackupIsReadByRemitAndByAge(t *testing.T) {
	testbed.OnlyWithAll(t, "needs age")
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	file := filepath.Join(t.TempDir(), "backup.zip.age")
	identity, recipient := ageKey(t)
	sshIdentity, sshRecipient := sshKey(t)
	quantumIdentity, quantumRecipient := ageKey(t, "-pq")
	restore := func(file string, args ...string) []string {
		return append([]string{"restore", file, "--data", t.TempDir()}, args...)
	}

	secret := strings.Fields(string(testbed.Must(os.ReadFile(identity))))
	for _, bad := range []string{"", "age1nonsense", secret[len(secret)-1]} {
		refusal := s.CLIError("backup", file, "--data", s.Data, "--recipient", bad)
		testkit.Contains(t, refusal, "recipient 1 is not a public key")
		testkit.Equal(t, "a private key is repeated", strings.Contains(refusal, "AGE-SECRET"), false)
	}
	testkit.Contains(t, s.CLI("backup", file, "--data", s.Data, "--recipient", recipient, "--recipient", sshRecipient), "encrypted")
	encrypted := testbed.Must(os.ReadFile(file))
	testkit.Equal(t, "the root key is in the clear", strings.Contains(string(encrypted), s.RootKey), false)

	plain := testkit.TempFile(t, runAge(t, "age", "--decrypt", "--identity", identity, file))
	piped := testkit.TempFile(t, s.CLI("backup", "-", "--data", s.Data, "--recipient", quantumRecipient))
	for _, args := range [][]string{
		restore(file, "--identity", sshIdentity), restore(plain), restore(piped, "--identity", identity, "--identity", quantumIdentity),
		restore(testkit.TempFile(t, runAge(t, "age", "--recipient", recipient, plain)), "--identity", identity),
		restore(file, "--identity", testkit.TempFile(t, strings.ReplaceAll(string(testbed.Must(os.ReadFile(identity))), "\n", " \r\n \n"))),
	} {
		testkit.Contains(t, s.CLI(args...), "Restored and verified")
	}

	flipped := slices.Clone(encrypted)
	flipped[len(flipped)/2] ^= 1
	testkit.Contains(t, s.CLIError(restore(file)...), "is encrypted", "--identity")
	testkit.Contains(t, s.CLIError(restore(file, "--identity", quantumIdentity)...), "none of the identities")
	testkit.Contains(t, s.CLIError(restore(file, "--identity", testkit.TempFile(t, recipient))...), "neither a private key")
	testkit.Contains(t, s.CLIError(restore(testkit.TempFile(t, runAge(t, "age", "--armor", "--recipient", recipient, plain)),
		"--identity", identity)...), "age --decrypt")
	for _, damaged := range [][]byte{flipped, encrypted[:len(encrypted)-1]} {
		testkit.Contains(t, s.CLIError(restore(testkit.TempFile(t, string(damaged)), "--identity", identity)...), "damaged")
	}
}

package keyring

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit-gateway/remit/internal/eventlog/durable"
)

const (
	// ConsoleFile holds the key that seals sign-ins. Nothing that is stored depends on it, and a new one signs everybody out.
	ConsoleFile = "console.key"
	// ChecksumSuffix ends the name of the file that CheckedSecret keeps beside a secret.
	ChecksumSuffix = ".sha256"
)

// Secret returns the text of a file. If the file does not exist, Secret generates the text and stores it durably first.
func Secret(path string, generate func() string) (string, error) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	secret := generate()
	return secret, writeSecret(path, secret)
}

func writeSecret(path, secret string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(secret + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return errors.Join(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(dir)))
}

// CheckedSecret is like Secret, for a secret that the log has no fingerprint of. It keeps a checksum beside the file to
// detect damage, and logs a warning if it has to replace a missing secret.
func CheckedSecret(path string, generate func() string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.Remove(path + ChecksumSuffix); err == nil {
			slog.Warn("a key file is missing, so a new one is made, and the earlier one no longer works", "file", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	secret, err := Secret(path, generate)
	if err == nil {
		err = checkSecret(path, secret)
	}
	if err != nil {
		return "", err
	}
	_, _ = Secret(path+ChecksumSuffix, func() string { return checksum(secret) }) // a mounted folder may be read-only
	return secret, nil
}

func checksum(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func checkSecret(path, secret string) error {
	if secret == "" || strings.ContainsRune(secret, 0) {
		return damagedSecret(path)
	}
	recorded, err := os.ReadFile(path + ChecksumSuffix)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case strings.TrimSpace(string(recorded)) != checksum(secret):
		return fmt.Errorf("%[1]s does not match %[1]s%[2]s, so one of them is damaged. "+
			"Delete the first to get a new key, or the second if you have changed the key yourself", path, ChecksumSuffix)
	default:
		return nil
	}
}

func damagedSecret(path string) error {
	return fmt.Errorf("%s is damaged. Put it back from a backup, or delete it to get a new key", path)
}

// OpenConsoleKey reads the console's key in dir, and creates it if it is missing.
func OpenConsoleKey(dir string) (Key, error) {
	if _, err := ReadConsoleKey(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Key{}, err // CheckedSecret would write a checksum of the damaged file
	}
	if _, err := CheckedSecret(filepath.Join(dir, ConsoleFile), History{newKey()}.text); err != nil {
		return Key{}, err
	}
	return ReadConsoleKey(dir)
}

// ReadConsoleKey reads the console's key in dir. It creates nothing.
func ReadConsoleKey(dir string) (Key, error) {
	path := filepath.Join(dir, ConsoleFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return Key{}, err
	}
	history, ok := parseHistory(string(content))
	if !ok || len(history) > 1 {
		return Key{}, damagedSecret(path)
	}
	return history[0], checkSecret(path, strings.TrimSpace(string(content)))
}

// Package login keeps a person's sign-in for the command line. authorize.go gets it through a browser, store.go keeps it
// in a private file for each server, and session.go renews and ends it.
package login

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/eventlog/durable"
)

const (
	// lockTimeout limits the wait for another command's renewal, which requestTimeout limits in turn.
	lockTimeout      = requestTimeout + 10*time.Second
	lockPollInterval = 20 * time.Millisecond
)

// Login is the user's sign-in at one server, whether or not there is one at present.
type Login struct {
	// URL is the server's address, without a trailing slash. The credentials are sent nowhere else.
	URL string
	// HTTP must not follow redirects.
	HTTP *http.Client
}

// credentials are the content of a login's file. A login that has ended keeps its file, with only the URL, so that
// commands say so and do not go on with a local server's root key.
type credentials struct {
	URL          string `json:"url"`
	Secret       string `json:"access_token,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`
	// AskedAt and ExpiresAt are by this machine's clock.
	AskedAt   time.Time `json:"asked_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Folder returns the folder of all the user's logins, or "" if the user has no folder for settings.
func Folder() string {
	settings, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(settings, "remit", "logins")
}

// path returns the path of the login's file with this extension.
func (l Login) path(extension string) string {
	hash := sha256.Sum256([]byte(l.URL))
	return filepath.Join(Folder(), fmt.Sprintf("%x%s", hash[:16], extension))
}

// Exists reports whether the user has logged in at the server, and not logged out. The login may have ended.
func (l Login) Exists() bool {
	if Folder() == "" {
		return false
	}
	_, err := os.Lstat(l.path(".json"))
	return err == nil
}

// read returns empty credentials if there is no file.
func (l Login) read() (credentials, error) {
	content, err := os.ReadFile(l.path(".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return credentials{}, nil
	}
	if err != nil {
		return credentials{}, err
	}
	var stored credentials
	if json.Unmarshal(content, &stored) != nil || stored.URL != l.URL { // The parser's error could quote a token.
		return credentials{}, errLogInAgainf("%s does not hold a login for %s", l.path(".json"), l.URL)
	}
	return stored, nil
}

// write replaces the file atomically, with one that only the user can read. The caller holds the lock.
func (l Login) write(stored credentials) error {
	stored.URL = l.URL
	content, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(Folder(), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), l.path(".json")); err != nil {
		return err
	}
	return durable.SyncDir(Folder())
}

// errLocked means that another command has held the lock for as long as this one would wait.
var errLocked = errors.New("another remit command is still renewing the login")

// lock excludes the user's other commands from changing the login, until unlock is called or the process ends. It uses a
// file of its own, because write replaces the other.
func (l Login) lock(timeout time.Duration) (unlock func(), err error) {
	if Folder() == "" {
		return nil, errors.New("there is no folder to keep a login in; set HOME or XDG_CONFIG_HOME")
	}
	if err := os.MkdirAll(Folder(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(l.path(".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	for deadline := time.Now().Add(timeout); ; time.Sleep(lockPollInterval) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return unlock, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			unlock()
			return nil, fmt.Errorf("cannot lock %s: %w", file.Name(), err)
		case time.Now().After(deadline):
			unlock()
			return nil, errLocked
		}
	}
}

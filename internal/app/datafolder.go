package app

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// These are the paths in the data folder that this package chooses. Those of the keys are settings.

func (p *process) natsFolder() string       { return filepath.Join(p.Data, "nats") }
func (p *process) socketFolder() string     { return filepath.Join(p.Data, "run") }
func (p *process) snapshotsFolder() string  { return filepath.Join(p.Data, "snapshots") }
func (p *process) clickHouseFolder() string { return filepath.Join(p.Data, "clickhouse") }
func (p *process) lostEventsFolder() string { return filepath.Join(p.Data, "lost-events") }

func analystPasswordPath(dataFolder string) string {
	return filepath.Join(dataFolder, "keys", "analyst.password")
}

// lockDataFolder takes an exclusive lock that lasts until the process closes. It must precede the start of the embedded
// NATS server, because two servers on one store would destroy it. If another process has the lock, the error wraps
// syscall.EWOULDBLOCK.
func (p *process) lockDataFolder() error {
	if err := os.MkdirAll(p.Data, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(p.Data, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	p.onClose(func() { _ = lock.Close() })
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another Remit is running on the data folder %s: %w", p.Data, err)
	}
	return nil
}

// openDataFolder locks the data folder, and reads or creates the console's key. The other keys are opened later, by
// openKeyring, because they may only be created if there is no log yet.
func (p *process) openDataFolder() (err error) {
	if err := p.lockDataFolder(); err != nil {
		return err
	}
	p.consoleKey, err = keyring.OpenConsoleKey(p.Keys)
	return err
}

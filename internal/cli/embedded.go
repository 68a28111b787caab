package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// streamPatience allows for the deletion of a large stream, and for the election of a leader.
const streamPatience = time.Minute

func (p *process) storeFolder() string { return filepath.Join(p.Data, "nats") }

func (p *process) socket() natsd.Socket { return natsd.Socket(filepath.Join(p.Data, "run")) }

// startNATS starts the embedded server, and lets `remit backup` reach it. The data folder must be locked.
func (p *process) startNATS(options []nats.Option) (*nats.Conn, error) {
	store, err := natsd.OpenStore(p.storeFolder())
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	p.onClose(store.Close)
	if p.room = store.Room; os.Getenv("GOMAXPROCS") == "" {
		// A goroutine that syncs keeps one of Go's processors until the runtime notices, and leaves its core idle meanwhile.
		const forSyncs = 2
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + forSyncs)
	}
	if socket, err := p.socket().Serve(store); err != nil {
		slog.Warn("a backup cannot be made while this process runs, since its socket cannot be opened; the data folder's path may be too long", "cause", err)
	} else {
		p.onClose(func() { _ = socket.Close() })
	}
	return natsd.Connect(store, options...)
}

// reachLog connects to the outside server, to the embedded one of a running Remit, or to one of its own on a stopped Remit's store.
func (p *process) reachLog() (jetstream.JetStream, error) {
	if p.NATSURL != "" {
		return p.jetStream(p.connectNATS())
	}
	if _, err := os.Stat(p.storeFolder()); err != nil {
		return nil, fmt.Errorf("there is no log to back up (%w); give the --data or the --nats-url that Remit runs with", err)
	}
	if err := p.lockDataFolder(); err == nil {
		return p.jetStream(p.connectNATS())
	} else if !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, err
	}
	conn, err := nats.Connect("", nats.InProcessServer(p.socket()), nats.NoReconnect())
	if err != nil {
		return nil, fmt.Errorf("a Remit is running on %s, and its socket does not answer: %w", p.Data, err)
	}
	p.onClose(conn.Close)
	return p.jetStream(conn, nil)
}

// jetStream takes the result of connecting.
func (p *process) jetStream(conn *nats.Conn, err error) (jetstream.JetStream, error) {
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(streamPatience))
}

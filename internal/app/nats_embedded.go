package app

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// extraProcsForSync is added to GOMAXPROCS while the embedded server runs. A goroutine that is blocked in fsync keeps
// one of Go's processors until the runtime notices, and a core would be idle for that time.
const extraProcsForSync = 2

// startEmbeddedNATS starts the embedded server and connects to it. It also opens the socket through which
// `remit backup` reaches the server from another process. The data folder must be locked.
func (p *process) startEmbeddedNATS(options []nats.Option) (*nats.Conn, error) {
	store, err := natsstore.Open(p.natsFolder())
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	p.onClose(store.Close)
	p.embeddedNATS = store
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + extraProcsForSync)
	}
	socket, err := natsstore.Socket(p.socketFolder()).Serve(store)
	if err != nil {
		slog.Warn("a backup cannot be made while this process runs, since its socket cannot be opened; "+
			"the data folder's path may be too long", "cause", err)
	} else {
		p.onClose(func() { _ = socket.Close() })
	}
	return natsd.Connect(store, options...)
}

// dialRunningRemit connects to the embedded server of the process that has locked the data folder.
func (p *process) dialRunningRemit() (*nats.Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(natsstore.Socket(p.socketFolder())), nats.NoReconnect())
	if err != nil {
		return nil, fmt.Errorf("a Remit is running on %s, and its socket does not answer: %w", p.Data, err)
	}
	p.onClose(conn.Close)
	return conn, nil
}

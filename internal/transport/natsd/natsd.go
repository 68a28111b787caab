// Package natsd starts NATS servers inside this process, and connects to them without a port. The gateway uses it for
// the server that agents connect to, and internal/app/natsstore for the one that stores the log.
package natsd

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// startTimeout limits a server's start. It allows for the recovery of a large store after a crash.
	startTimeout = 5 * time.Minute
	// pollInterval is how often a start checks for a fatal error, and how often a client tries to reconnect.
	pollInterval = 50 * time.Millisecond
)

// Start starts a server, and waits until it accepts connections. The server's errors and warnings are discarded,
// because they quote what clients have sent.
func Start(options *server.Options) (*server.Server, error) {
	return StartWithErrorLog(options, nil)
}

// StartWithErrorLog is Start for a server whose clients are trusted. It calls logError, from any goroutine, with each
// error and warning of the server.
func StartWithErrorLog(options *server.Options, logError func(message string)) (*server.Server, error) {
	options.NoSigs = true
	instance, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &logger{logError: logError}
	instance.SetLogger(log, false, false)
	instance.Start()
	deadline := time.Now().Add(startTimeout)
	for time.Now().Before(deadline) {
		ready := instance.ReadyForConnections(pollInterval)
		if fatal := log.fatal.Load(); fatal != nil {
			instance.Shutdown()
			return nil, errors.New(*fatal)
		}
		if ready {
			return instance, nil
		}
	}
	instance.Shutdown()
	return nil, fmt.Errorf("NATS did not start within %v", startTimeout)
}

// Stop shuts a server down, and waits until its files are closed.
func Stop(instance *server.Server) {
	instance.Shutdown()
	instance.WaitForShutdown()
}

// Connect connects to a server of this process in memory. The connection reconnects for as long as it is open.
func Connect(instance nats.InProcessConnProvider, options ...nats.Option) (*nats.Conn, error) {
	options = append(options, nats.InProcessServer(instance), nats.MaxReconnects(-1), nats.ReconnectWait(pollInterval))
	return nats.Connect("", options...)
}

// Package natsd runs NATS servers inside this process.
package natsd

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// startPatience allows for the recovery of a large store after a crash.
const startPatience = 5 * time.Minute

// Start starts a server and waits until it takes connections.
// Its errors are kept quiet, since they quote what clients sent.
func Start(options *server.Options) (*server.Server, error) {
	return start(options, new(logger))
}

func start(options *server.Options, log *logger) (*server.Server, error) {
	options.NoSigs = true
	instance, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	instance.SetLogger(log, false, false)
	instance.Start()
	for deadline := time.Now().Add(startPatience); time.Now().Before(deadline); {
		ready := instance.ReadyForConnections(50 * time.Millisecond)
		if fatal := log.fatal.Load(); fatal != nil {
			instance.Shutdown()
			return nil, errors.New(*fatal)
		} else if ready {
			return instance, nil
		}
	}
	instance.Shutdown()
	return nil, fmt.Errorf("NATS did not start within %v", startPatience)
}

// Stop shuts a server down and waits until its files are closed.
func Stop(instance *server.Server) {
	instance.Shutdown()
	instance.WaitForShutdown()
}

// Connect connects without a port: to a server or a Store of this process, or to a Socket.
func Connect(instance nats.InProcessConnProvider, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.InProcessServer(instance), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))...)
}

package natsstore

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
)

// acceptRetryDelay is the wait after a failure to accept a connection, such as for lack of file descriptors.
const acceptRetryDelay = 100 * time.Millisecond

// Socket is the path of a folder that holds a Unix socket, through which other processes of the same user reach a Store.
// The folder's mode is what keeps other users out, because a socket's own mode can only be set after it has begun to
// accept connections.
type Socket string

func (s Socket) path() string { return filepath.Join(string(s), "nats") }

// InProcessConn dials the socket. It lets a Socket be passed to nats.InProcessServer.
func (s Socket) InProcessConn() (net.Conn, error) { return net.Dial("unix", s.path()) }

// Serve forwards each connection to the server, until the returned Closer is closed. It removes a socket that a crash
// has left behind, so the caller must be the folder's only user.
func (s Socket) Serve(server nats.InProcessConnProvider) (io.Closer, error) {
	_ = os.Remove(s.path()) // if the file stays, Listen fails and says why
	const ownerOnly = 0o700
	if err := errors.Join(os.MkdirAll(string(s), ownerOnly), os.Chmod(string(s), ownerOnly)); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", s.path())
	if err != nil {
		return nil, err
	}
	go accept(listener, server)
	return listener, nil
}

func accept(listener net.Listener, server nats.InProcessConnProvider) {
	for {
		client, err := listener.Accept()
		switch {
		case err == nil:
			go forward(client, server)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptRetryDelay)
		}
	}
}

// forward copies bytes both ways between a client and the server, until either closes its connection.
func forward(client net.Conn, server nats.InProcessConnProvider) {
	defer client.Close()
	upstream, err := server.InProcessConn()
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	_, _ = io.Copy(client, upstream)
}

package natsd

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
)

// acceptPause follows a failure to accept, such as a lack of file descriptors.
const acceptPause = 100 * time.Millisecond

// Socket is a folder with a Unix socket, through which other processes of the same user reach a server that opens no port.
// The folder keeps others out, since a socket's own mode can only be set once it already takes connections.
type Socket string

func (s Socket) path() string { return filepath.Join(string(s), "nats") }

// InProcessConn dials the socket.
func (s Socket) InProcessConn() (net.Conn, error) { return net.Dial("unix", s.path()) }

// Serve joins each caller to the server, until the result is closed. It replaces a socket that a crash has left,
// so its caller must be the folder's only user.
func (s Socket) Serve(instance nats.InProcessConnProvider) (io.Closer, error) {
	_ = os.Remove(s.path()) // if it stays, Listen says so
	const ownerOnly = 0o700
	if err := errors.Join(os.MkdirAll(string(s), ownerOnly), os.Chmod(string(s), ownerOnly)); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", s.path())
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			if caller, err := listener.Accept(); err == nil {
				go bridge(caller, instance)
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(acceptPause)
			}
		}
	}()
	return listener, nil
}

// bridge ends when either side does.
func bridge(caller net.Conn, instance nats.InProcessConnProvider) {
	defer caller.Close()
	inside, err := instance.InProcessConn()
	if err != nil {
		return
	}
	go func() {
		defer inside.Close()
		_, _ = io.Copy(inside, caller)
	}()
	_, _ = io.Copy(caller, inside)
}

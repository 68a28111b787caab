// Package web serves HTTP as all of Remit's ports do.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	maxHeaderBytes, maxHeaderFields = 32 << 10, 256
	// HTTP/2 takes in a body before its handler reads it, and so before its key is checked. These keep that small.
	maxFrameBytes, maxUnreadBytes, maxUnreadStreams = 16 << 10, 256 << 10, 12
)

// Serve answers until the context ends, and then gives the requests that are under way some time. With nil for secure, it speaks no TLS.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler, patience time.Duration) error {
	server := &http.Server{
		Handler: paced(handler), TLSConfig: secure.Clone(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(complaints{}, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: MaxReadLag, IdleTimeout: 2 * time.Minute,
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize:          maxFrameBytes,
			MaxReceiveBufferPerStream: maxUnreadBytes, MaxReceiveBufferPerConnection: maxUnreadStreams * maxUnreadBytes,
		},
	}
	counted := &idleListener{Listener: listener, limit: MaxIdleMemory, connMemory: plainConnMemory}
	if secure != nil {
		counted.connMemory = tlsConnMemory
	}
	counted.watch(server)
	failed := make(chan error, 1)
	go func() {
		if secure == nil {
			failed <- server.Serve(counted)
		} else {
			failed <- server.ServeTLS(counted, "", "")
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		return errors.Join(server.Shutdown(draining), server.Close())
	}
}

// complaints keeps what anyone who can reach the port can cause out of the usual log.
type complaints struct{}

func (complaints) Write(line []byte) (int, error) {
	level, text := slog.LevelWarn, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake") || (strings.HasPrefix(text, "http2: ") && !strings.HasPrefix(text, "http2: panic")) {
		level = slog.LevelDebug
	}
	slog.Log(context.Background(), level, text)
	return len(line), nil
}

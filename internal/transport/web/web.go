// Package web is the HTTP server behind each of Remit's ports. It adds to net/http the limits that keep slow or
// numerous clients from using up memory: on headers, on idle connections, and on the rate of reading and writing.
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
	// maxHeaderBytes limits the size of a request's headers.
	//remit:limit Requests | bytes | The headers of a request
	maxHeaderBytes = 32 << 10
	// maxHeaderFields limits the number of a request's headers.
	//remit:limit Requests | count | Header fields in a request
	maxHeaderFields = 256
	// HTTP/2 buffers a body before the handler reads it, and so before the caller's key is checked. These keep that
	// buffer small.
	maxFrameBytes, maxUnreadBytes, maxUnreadStreams = 16 << 10, 256 << 10, 12
)

// Serve answers requests until the context ends, and then waits up to drainTimeout for those in progress. It serves
// plain HTTP if secure is nil.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler, drainTimeout time.Duration) error {
	server := &http.Server{
		Handler: paced(handler), TLSConfig: secure.Clone(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(errorLog{}, "", 0),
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
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		return errors.Join(server.Shutdown(draining), server.Close())
	}
}

// errorLog passes net/http's errors to slog. Errors that anyone who can reach the port can cause are logged only at
// debug level.
type errorLog struct{}

func (errorLog) Write(line []byte) (int, error) {
	level, text := slog.LevelWarn, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake") || (strings.HasPrefix(text, "http2: ") && !strings.HasPrefix(text, "http2: panic")) {
		level = slog.LevelDebug
	}
	slog.Log(context.Background(), level, text)
	return len(line), nil
}

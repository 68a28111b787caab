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

const maxHeaderBytes = 32 << 10

// Serve answers until the context ends, and then gives the requests that are under way some time. With nil for secure, it speaks no TLS.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler, patience time.Duration) error {
	server := &http.Server{
		Handler: handler, TLSConfig: secure.Clone(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(complaints{}, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() {
		if secure == nil {
			failed <- server.Serve(listener)
		} else {
			failed <- server.ServeTLS(listener, "", "")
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

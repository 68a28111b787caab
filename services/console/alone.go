package console

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/internal/transport/web"
)

// Alone is the console as a service of its own, on a port of its own.
type Alone struct {
	// Pages is what New returns.
	Pages    http.Handler
	Listener net.Listener
	// TLS, if set, is spoken on it.
	TLS              *tls.Config
	ShutdownPatience time.Duration
}

func (a Alone) Run(ctx context.Context, started func()) error {
	mux := http.NewServeMux()
	mux.Handle(home, a.Pages)
	mux.Handle("GET /{$}", http.RedirectHandler(home, http.StatusFound))
	started()
	if err := web.Serve(ctx, a.Listener, a.TLS, mux, a.ShutdownPatience); ctx.Err() == nil {
		return err
	}
	return nil
}

func (Alone) Ready() bool { return true }

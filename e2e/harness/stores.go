package harness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const natsArgument = "be-nats-server"

// BecomeChild turns this process into a NATS server or a ClickHouse engine if it was started as one, and then never
// returns. A program that uses this package calls it first.
func BecomeChild() {
	chengine.BecomeChild()
	if len(os.Args) < 2 || os.Args[1] != natsArgument {
		return
	}
	options, err := server.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ExitOnError), os.Args[2:], nil, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	instance, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	instance.ConfigureLogger()
	instance.Start()
	instance.WaitForShutdown()
	os.Exit(0)
}

// ClickHouse stands in for the ClickHouse server of docker-compose.yml. It is the embedded engine behind an HTTPS
// proxy, with the certificate and the users that `remit cluster init` made for that server.
type ClickHouse struct {
	engine  *chengine.Engine
	address string
	running sync.WaitGroup
	stop    context.CancelFunc
}

func newClickHouse(ctx context.Context, dir, secrets string) (*ClickHouse, error) {
	engine, engineErr := chengine.New(chengine.DefaultLibrary(), dir, "analyst")
	users, usersErr := os.ReadFile(filepath.Join(secrets, "users.xml"))
	certificate, certificateErr := tls.LoadX509KeyPair(filepath.Join(secrets, "tls.crt"), filepath.Join(secrets, "tls.key"))
	listener, err := net.Listen("tcp", anyPort)
	if err := cmp.Or(engineErr, usersErr, certificateErr, err); err != nil {
		return nil, err
	}
	_, accounts, _ := strings.Cut(string(users), "<users>")
	// The proxy checks a password against its hash in users.xml, and then signs in to the engine with the engine's own.
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		name := r.In.Header.Get("X-ClickHouse-User")
		password := r.In.Header.Get("X-ClickHouse-Key")
		_, entry, _ := strings.Cut(accounts, "<"+name+">")
		entry, _, _ = strings.Cut(entry, "</"+name+">")
		dsn := engine.WriterDSN()
		if name == chengine.AnalystUser {
			dsn = engine.AnalystDSN()
		}
		inside, _ := url.Parse(dsn)
		r.SetURL(&url.URL{Scheme: inside.Scheme, Host: inside.Host})
		if strings.Contains(entry, fmt.Sprintf(">%x<", sha256.Sum256([]byte(password)))) {
			own, _ := inside.User.Password()
			maps.DeleteFunc(r.Out.Header, func(header string, _ []string) bool { return strings.HasPrefix(header, "X-Clickhouse-") })
			r.Out.SetBasicAuth(name, own)
		}
	}}
	go web.Serve(ctx, listener, &tls.Config{Certificates: []tls.Certificate{certificate}}, BufferRequests(proxy), 0) //nolint:errcheck // it ends with the context
	return &ClickHouse{engine: engine, address: listener.Addr().String(), stop: func() {}}, nil
}

// Start starts the engine, and does not wait until it is ready.
func (c *ClickHouse) Start() {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.engine.Run(ctx) })
}

// Stop kills the engine, and waits for it to exit.
func (c *ClickHouse) Stop() {
	c.stop()
	c.running.Wait()
}

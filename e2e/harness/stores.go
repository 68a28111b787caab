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

// BecomeChild turns this process into a NATS server or a ClickHouse, and never returns, if a Cluster started it as one.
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

// ClickHouse stands where docker-compose.yml has the server: the real engine, behind HTTPS with the certificate and the users that were made for that.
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
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		name, password := r.In.Header.Get("X-ClickHouse-User"), r.In.Header.Get("X-ClickHouse-Key")
		_, entry, _ := strings.Cut(accounts, "<"+name+">")
		entry, _, _ = strings.Cut(entry, "</"+name+">")
		inside, _ := url.Parse(map[bool]string{true: engine.AnalystDSN(), false: engine.WriterDSN()}[name == chengine.AnalystUser])
		r.SetURL(&url.URL{Scheme: inside.Scheme, Host: inside.Host})
		if strings.Contains(entry, fmt.Sprintf(">%x<", sha256.Sum256([]byte(password)))) {
			own, _ := inside.User.Password()
			maps.DeleteFunc(r.Out.Header, func(header string, _ []string) bool { return strings.HasPrefix(header, "X-Clickhouse-") })
			r.Out.SetBasicAuth(name, own)
		}
	}}
	go web.Serve(ctx, listener, &tls.Config{Certificates: []tls.Certificate{certificate}}, proxy, 0) //nolint:errcheck // it ends with the context
	return &ClickHouse{engine: engine, address: listener.Addr().String(), stop: func() {}}, nil
}

// Start returns at once.
func (c *ClickHouse) Start() {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.engine.Run(ctx) })
}

// Stop kills it.
func (c *ClickHouse) Stop() {
	c.stop()
	c.running.Wait()
}

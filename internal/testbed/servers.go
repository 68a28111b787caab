package testbed

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// StartServers starts one external JetStream server on loopback, or a cluster of them, which stop with the test.
// Each has the given options, and a store of its own.
func StartServers(t testing.TB, count int, options *server.Options) (servers []*server.Server) {
	t.Helper()
	reserved := Must(net.Listen("tcp", "127.0.0.1:0"))
	seed, _ := reserved.Addr().(*net.TCPAddr)
	_ = reserved.Close()
	for port := seed.Port; len(servers) < count; port = server.RANDOM_PORT {
		own := options.Clone()
		own.ServerName, own.Host, own.Port = fmt.Sprint("node-", len(servers)), "127.0.0.1", server.RANDOM_PORT
		own.JetStream, own.StoreDir, own.SyncAlways = true, t.TempDir(), true
		if count > 1 {
			own.Cluster, own.Routes = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, server.RoutesFromStr("nats://"+seed.String())
		}
		instance := Must(natsd.Start(own))
		t.Cleanup(func() { natsd.Stop(instance) })
		servers = append(servers, instance)
	}
	Eventually(t, "the servers have a leader that knows them all", func() bool {
		return count == 1 || slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == count })
	})
	return servers
}

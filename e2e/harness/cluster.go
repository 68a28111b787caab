package harness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/config"
)

// Cluster runs docker-compose.yml without containers: each container's command and variables become a local process.
// Paths are mapped to local folders, ports to free ones on loopback, and each address of another container to a link
// that a test can cut.
type Cluster struct {
	Binary string
	// Project is the repository's root, and Dir is an empty folder for the cluster's files.
	Project, Dir string
	// Env is added to each service's variables.
	Env []string
	// Direct connects the services to NATS without links. That is faster, but the NATS servers cannot then be
	// restarted.
	Direct bool
	// Replicas limits the number of instances of each service, if it is not zero.
	Replicas int

	// These are set by Start.
	Nodes      []*Node
	Setup      *Node
	ClickHouse *ClickHouse
	RootKey    string
	// HTTP is a client that trusts the cluster's certificate authority.
	HTTP *http.Client

	stop context.CancelFunc
}

// Node is one container, running as a process.
type Node struct {
	Process
	Container
	// Name is the container's name. Service is "nats", the name that `remit serve` takes, or empty for the setup
	// container.
	Name, Service string
	// Out holds back what the node sends, and In what it receives.
	Out, In Valve

	command, env []string
}

// natsClientPort is where the NATS servers of docker-compose.yml take clients. Their other port is for routes.
const natsClientPort = "4222"

// These match the lines that a process prints once it is ready, and the addresses in docker-compose.yml.
var (
	natsRoutes    = regexp.MustCompile(`Listening for route connections on (\S+)\n`)
	natsClients   = regexp.MustCompile(`Listening for client connections on (\S+)\n`)
	serviceReady  = regexp.MustCompile(`"msg":"Remit is ready"(.*)\n`)
	setupDone     = regexp.MustCompile(`the streams are set up`)
	listenAddress = regexp.MustCompile(`^(0\.0\.0\.0|127\.0\.0\.1):\d+$`)
	peerAddress   = regexp.MustCompile(`\b(nats-\d|clickhouse|gateway):(\d+)`)
)

// Start starts the cluster, and returns once every service is ready. Call Close afterwards, even if Start fails.
func (c *Cluster) Start() (err error) {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	containers, err := readCompose(c.Binary, c.Project, c.Dir)
	if err != nil {
		return err
	}
	key, keyErr := os.ReadFile(c.Secret("operator", "admin.key"))
	trusted, trustErr := config.Authorities(c.Secret("operator", "ca.crt"))
	c.ClickHouse, err = newClickHouse(ctx, filepath.Join(c.Dir, "clickhouse"), c.Secret("clickhouse", ""))
	if err := cmp.Or(keyErr, trustErr, err); err != nil {
		return err
	}
	c.RootKey = strings.TrimSpace(string(key))
	c.HTTP = &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, MaxIdleConnsPerHost: 256},
	}
	c.ClickHouse.Start()
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		switch container := containers[name]; {
		case name == "setup":
			c.Setup = &Node{Container: container, Name: name}
		case strings.HasPrefix(container.Image, "nats:"):
			c.Nodes = append(c.Nodes, &Node{Container: container, Name: name, Service: "nats"})
		case container.Image == "":
			for range container.Deploy.Replicas {
				if service := container.Command[1]; c.Replicas == 0 || len(c.Of(service)) < c.Replicas {
					c.Nodes = append(c.Nodes, &Node{Container: container, Name: name, Service: service})
				}
			}
		}
	}
	// Each wave needs the addresses, or the streams, of the one before.
	services := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Service == "nats" })
	for _, wave := range [][]*Node{c.Of("nats"), {c.Setup}, services} {
		for _, node := range wave {
			err = cmp.Or(err, c.translate(ctx, node))
		}
		if err := cmp.Or(err, StartAll(wave...)); err != nil {
			return err
		}
	}
	<-c.Setup.exited
	return nil
}

// Secret is the path of a file that `remit cluster init` has made.
func (c *Cluster) Secret(part, name string) string {
	return filepath.Join(c.Dir, "deploy", "secrets", part, name)
}

// Of returns the nodes of a service.
func (c *Cluster) Of(service string) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Service != service })
}

// translate turns a container's command and variables into those of a local process.
func (c *Cluster) translate(ctx context.Context, n *Node) error {
	n.command = []string{c.Binary}
	if n.Service == "nats" {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		n.command = []string{self, natsArgument}
	}
	for _, argument := range n.Command {
		local, err := c.localize(ctx, n, argument)
		if err != nil {
			return err
		}
		n.command = append(n.command, local)
	}
	for name, value := range n.Environment {
		local, err := c.localize(ctx, n, value)
		if err != nil {
			return err
		}
		n.env = append(n.env, name+"="+local)
	}
	n.env = append(n.env, c.Env...)
	return nil
}

// localize rewrites one argument or variable. A path inside a volume becomes a local path, a listening address gets a
// free port, and the address of another container becomes a link to it.
func (c *Cluster) localize(ctx context.Context, n *Node, text string) (local string, err error) {
	for _, volume := range n.Volumes {
		rest, inside := strings.CutPrefix(text, volume.Target)
		if !inside {
			continue
		}
		if volume.Type == "bind" {
			return volume.Source + rest, nil
		}
		source := filepath.Join(c.Dir, "volumes", volume.Source)
		return source + rest, os.MkdirAll(source, 0o700)
	}
	if listenAddress.MatchString(text) {
		if n.Service == "nats" {
			return "127.0.0.1:-1", nil // NATS takes -1 for any free port
		}
		return anyPort, nil
	}
	local = peerAddress.ReplaceAllStringFunc(text, func(address string) string {
		linked, linkErr := c.linkTo(ctx, n, address)
		err = cmp.Or(err, linkErr)
		return linked
	})
	return local, err
}

// linkTo returns the address at which one node reaches another. A node's link to itself leads nowhere, so a NATS server
// cannot pass that address on, and the others reach it only through their own links.
func (c *Cluster) linkTo(ctx context.Context, from *Node, address string) (string, error) {
	host, port, _ := strings.Cut(address, ":")
	if host == "clickhouse" {
		return c.ClickHouse.address, nil
	}
	to := c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == host || n.Service == host })]
	target := func() string {
		switch {
		case to == from:
			return ""
		case to.Service != "nats":
			return strings.TrimPrefix(to.Address("http"), "https://")
		case port == natsClientPort:
			return to.captured(natsClients)
		default:
			return to.captured(natsRoutes)
		}
	}
	if c.Direct && port == natsClientPort {
		return target(), nil
	}
	return link(ctx, target, []*Valve{&from.Out, &to.In}, []*Valve{&from.In, &to.Out})
}

// captured returns the first group of a line that the node has printed since it started, or "" if it has not.
func (n *Node) captured(line *regexp.Regexp) string {
	if groups := n.match(line); groups != nil {
		return groups[1]
	}
	return ""
}

// Address returns the address that a service has logged for one of its ports, such as "http" or "monitor". It is empty
// until the service is ready.
func (n *Node) Address(name string) string {
	_, rest, _ := strings.Cut(n.captured(serviceReady), `"`+name+`":"`)
	address, _, _ := strings.Cut(rest, `"`)
	return address
}

// Settings are the node's variables, as its process gets them.
func (n *Node) Settings() []string { return n.env }

// StartAll starts the nodes concurrently, and returns once all are ready.
func StartAll(nodes ...*Node) error {
	for _, node := range nodes {
		if err := node.launch(node.command, node.env); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		for _, line := range node.readyLines() {
			if _, err := node.await(line); err != nil {
				return fmt.Errorf("%s: %w", node.Name, err)
			}
		}
	}
	return nil
}

// readyLines returns the lines that the node prints before it counts as ready.
func (n *Node) readyLines() []*regexp.Regexp {
	switch n.Service {
	case "nats":
		return []*regexp.Regexp{natsRoutes, natsClients}
	case "": // the setup container
		return []*regexp.Regexp{setupDone}
	default:
		return []*regexp.Regexp{serviceReady}
	}
}

// Client returns a client of one gateway, at the port that the gateway has now.
func (c *Cluster) Client(gateway *Node, secret string) *client.Client {
	remit := client.New(cmp.Or(gateway.Address("http"), "https://"+anyPort), secret)
	remit.HTTP = c.HTTP
	return remit
}

// Balanced returns a client that sends each attempt to a random gateway, whether or not that gateway is running.
func (c *Cluster) Balanced(secret string) *client.Client {
	remit := client.New("https://gateway", secret)
	remit.HTTP = &http.Client{Transport: balancer{c}}
	return remit
}

type balancer struct{ *Cluster }

func (b balancer) RoundTrip(request *http.Request) (*http.Response, error) {
	gateways := b.Of("gateway")
	gateway := gateways[rand.IntN(len(gateways))] //nolint:gosec // the choice need not be secure
	sent := request.Clone(request.Context())
	sent.URL.Host = cmp.Or(strings.TrimPrefix(gateway.Address("http"), "https://"), anyPort)
	return b.HTTP.Transport.RoundTrip(sent)
}

// Connect connects to the NATS servers directly, bypassing the links, with the certificate of a service or of the
// operator.
func (c *Cluster) Connect(user string, options ...nats.Option) (*nats.Conn, error) {
	certificate := nats.ClientCert(c.Secret(user, "tls.crt"), c.Secret(user, "tls.key"))
	return nats.Connect(c.NATSURL(), append(options, certificate, nats.RootCAs(c.Secret(user, "ca.crt")))...)
}

// NATSURL lists the NATS servers' own addresses, which bypass the links.
func (c *Cluster) NATSURL() string {
	var urls []string
	for _, server := range c.Of("nats") {
		urls = append(urls, "tls://"+server.captured(natsClients))
	}
	return strings.Join(urls, ",")
}

// Close kills every process, and reports those that had already exited by themselves.
func (c *Cluster) Close() (err error) {
	for _, node := range c.Nodes {
		if node.Failed() {
			err = errors.Join(err, fmt.Errorf("%s has ended by itself", node.Name))
		}
	}
	for _, node := range c.Nodes {
		node.Kill()
	}
	c.stop()
	if c.ClickHouse != nil {
		c.ClickHouse.Stop()
	}
	return err
}

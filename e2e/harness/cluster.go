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

// Cluster is docker-compose.yml without containers: each one's own command and variables, run as a process.
// Paths are changed to where their volumes are, ports to free ones on loopback, and each address to a link that can be cut.
type Cluster struct {
	Binary string
	// Project is the checkout, and Dir an empty folder.
	Project, Dir string
	// Env is added to each service's variables.
	Env []string
	// Direct leaves out the links between the services and NATS, whose servers then cannot be restarted.
	Direct bool
	// Replicas, if set, is the most instances of a service.
	Replicas int

	// These are set by Start.
	Nodes      []*Node
	Setup      *Node
	ClickHouse *ClickHouse
	RootKey    string
	// HTTP trusts the cluster's authority.
	HTTP *http.Client

	stop context.CancelFunc
}

// Node is one container.
type Node struct {
	Process
	Container
	// Name is the container's, and Service "nats" or the name that `remit serve` takes.
	Name, Service string
	// Out holds back what it sends to others, and In what they send to it.
	Out, In Valve

	command, env []string
}

var (
	natsReady    = regexp.MustCompile(`Listening for route connections on (\S+)\n`)
	natsClients  = regexp.MustCompile(`Listening for client connections on (\S+)\n`)
	serviceReady = regexp.MustCompile(`"msg":"Remit is ready"(.*)\n`)
	setUp        = regexp.MustCompile(`the streams are set up`)
	ownPort      = regexp.MustCompile(`^(0\.0\.0\.0|127\.0\.0\.1):\d+$`)
	othersPort   = regexp.MustCompile(`\b(nats-\d|clickhouse|gateway):(\d+)`)
)

// Start returns once every service is ready. Close must follow, even after an error.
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
	c.RootKey, c.HTTP = strings.TrimSpace(string(key)), &http.Client{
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
	servers := c.Of("nats")
	for _, wave := range [][]*Node{servers, {c.Setup}, slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Service == "nats" })} {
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

func (c *Cluster) translate(ctx context.Context, n *Node) (err error) {
	here := func(text string) string {
		for _, volume := range n.Volumes {
			if rest, inside := strings.CutPrefix(text, volume.Target); inside && volume.Type == "bind" {
				return volume.Source + rest
			} else if inside {
				source := filepath.Join(c.Dir, "volumes", volume.Source)
				err = cmp.Or(err, os.MkdirAll(source, 0o700))
				return source + rest
			}
		}
		if ownPort.MatchString(text) {
			return map[bool]string{true: "127.0.0.1:-1", false: anyPort}[n.Service == "nats"]
		}
		return othersPort.ReplaceAllStringFunc(text, func(address string) string {
			linked, linkErr := c.linkTo(ctx, n, address)
			err = cmp.Or(err, linkErr)
			return linked
		})
	}
	if n.command = []string{c.Binary}; n.Service == "nats" {
		var self string
		self, err = os.Executable()
		n.command = []string{self, natsArgument}
	}
	for _, argument := range n.Command {
		n.command = append(n.command, here(argument))
	}
	for name, value := range n.Environment {
		n.env = append(n.env, name+"="+here(value))
	}
	n.env = append(n.env, c.Env...)
	return err
}

// linkTo makes a server's own address lead nowhere, so that the others reach it only by their own links.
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
		default:
			return to.natsAddress(map[bool]*regexp.Regexp{true: natsClients, false: natsReady}[port == "4222"])
		}
	}
	if c.Direct && port == "4222" {
		return target(), nil
	}
	return link(ctx, target, []*Valve{&from.Out, &to.In}, []*Valve{&from.In, &to.Out})
}

func (n *Node) natsAddress(line *regexp.Regexp) string { return append(n.said(line), "", "")[1] }

// Address returns what a service has said of one of its ports, such as http or monitor, or "" until it is ready.
func (n *Node) Address(name string) string {
	_, rest, _ := strings.Cut(append(n.said(serviceReady), "", "")[1], `"`+name+`":"`)
	address, _, _ := strings.Cut(rest, `"`)
	return address
}

// Settings are the node's variables, as its process gets them.
func (n *Node) Settings() []string { return n.env }

// StartAll starts nodes side by side, and returns once all are ready.
func StartAll(nodes ...*Node) (err error) {
	for _, node := range nodes {
		err = cmp.Or(err, node.launch(node.command, node.env))
	}
	for _, node := range nodes {
		for _, line := range map[string][]*regexp.Regexp{"nats": {natsReady, natsClients}, "": {setUp}, "remit": {serviceReady}}[node.kind()] {
			if err == nil {
				if _, err = node.await(line); err != nil {
					err = fmt.Errorf("%s: %w", node.Name, err)
				}
			}
		}
	}
	return err
}

func (n *Node) kind() string {
	if n.Service == "nats" || n.Service == "" {
		return n.Service
	}
	return "remit"
}

// Client talks to a gateway, at the port that it has now.
func (c *Cluster) Client(gateway *Node, secret string) *client.Client {
	remit := client.New(cmp.Or(gateway.Address("http"), "https://"+anyPort), secret)
	remit.HTTP = c.HTTP
	return remit
}

// Balanced sends each attempt to any gateway, whether or not it runs.
func (c *Cluster) Balanced(secret string) *client.Client {
	remit := client.New("https://gateway", secret)
	remit.HTTP = &http.Client{Transport: balancer{c}}
	return remit
}

type balancer struct{ *Cluster }

func (b balancer) RoundTrip(request *http.Request) (*http.Response, error) {
	gateways, sent := b.Of("gateway"), request.Clone(request.Context())
	sent.URL.Host = cmp.Or(strings.TrimPrefix(gateways[rand.IntN(len(gateways))].Address("http"), "https://"), anyPort) //nolint:gosec // any will do
	return b.HTTP.Transport.RoundTrip(sent)
}

// Connect reaches the NATS servers, past the links, with the certificate of a service or of the operator.
func (c *Cluster) Connect(user string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(c.NATSURL(), append(options, nats.ClientCert(c.Secret(user, "tls.crt"), c.Secret(user, "tls.key")), nats.RootCAs(c.Secret(user, "ca.crt")))...)
}

// NATSURL leads to the servers past the links.
func (c *Cluster) NATSURL() string {
	var urls []string
	for _, server := range c.Of("nats") {
		urls = append(urls, "tls://"+server.natsAddress(natsClients))
	}
	return strings.Join(urls, ",")
}

// Close kills all, and reports those that had ended by themselves.
func (c *Cluster) Close() (err error) {
	for _, node := range c.Nodes {
		if node.Failed() {
			err = errors.Join(err, fmt.Errorf("%s has ended by itself", node.Name))
		}
	}
	for _, node := range c.Nodes {
		node.Kill()
	}
	if c.stop(); c.ClickHouse != nil {
		c.ClickHouse.Stop()
	}
	return err
}

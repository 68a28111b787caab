package cluster

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// The folders beside those of the services. The operator's has every key, laid out as in a data folder, and the authority's goes to no machine.
const (
	operator, authorities   = "operator", "authority"
	natsPart, clickHouse    = "nats", "clickhouse"
	keysFolder, rootKeyFile = operator + "/keys", "admin.key"
)

// Secrets is what an operator needs to know of the folder.
type Secrets struct {
	RootKeyFile   string    `json:"root_key_file"`
	AuthorityFile string    `json:"authority_file"`
	ExpiresAt     time.Time `json:"expires_at"`
}

// folder keeps its first error, and then does nothing.
//
// Only its owner can enter it. What is inside is readable by all, so that a container's user can read the part that is mounted.
type folder struct {
	root string
	err  error
}

func (f *folder) write(part, name, text string) {
	if dir := filepath.Join(f.root, part); f.err == nil {
		path := filepath.Join(dir, name)
		//nolint:gosec // see folder; Chmod is for a strict umask
		f.err = cmp.Or(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755), os.WriteFile(path+".new", []byte(text), 0o644), os.Chmod(path+".new", 0o644))
		if f.err == nil {
			f.err = os.Rename(path+".new", path)
		}
	}
}

// keep returns the text of a file, which is generated if it is not there.
func (f *folder) keep(part, name string, generate func() string) (text string) {
	if path := filepath.Join(f.root, part, name); f.err == nil {
		text, f.err = keyring.Secret(path, generate)
		f.err = cmp.Or(f.err, os.Chmod(path, 0o644), os.Chmod(filepath.Dir(path), 0o755)) //nolint:gosec // see folder
	}
	return text + "\n"
}

// WriteSecrets fills a folder for docker-compose.yml. Each of hosts is a part, "=", and a further name or address of it.
func WriteSecrets(root string, hosts []string) (Secrets, error) {
	names, err := hostsOf(hosts)
	if err != nil {
		return Secrets{}, err
	}
	if err := cmp.Or(os.MkdirAll(root, 0o700), os.Chmod(root, 0o700)); err != nil { //nolint:gosec // it is a folder
		return Secrets{}, err
	}
	// Routes have an authority of their own, or any service could join the cluster as a server.
	general, generalErr := openAuthority(filepath.Join(root, authorities, "remit.pem"), "Remit")
	routes, routesErr := openAuthority(filepath.Join(root, authorities, "routes.pem"), "Remit routes")
	if err := cmp.Or(generalErr, routesErr, openKeys(root)); err != nil {
		return Secrets{}, err
	}
	f, until := &folder{root: root}, time.Now().Add(certificateLifetime).UTC().Truncate(time.Second)
	certify := func(by authority, part, prefix string) {
		certificate, key := by.issue(part, names[part], until)
		f.write(part, prefix+"tls.crt", certificate)
		f.write(part, prefix+"tls.key", key)
		f.write(part, prefix+"ca.crt", by.certificate())
	}
	for part := range names {
		certify(general, part, "")
	}
	certify(routes, natsPart, "route-")
	for _, service := range Services() {
		names := KeysOf(service)
		if NeedsConsoleKey(service) {
			names = append(names, keyring.ConsoleFile, keyring.ConsoleFile+keyring.ChecksumSuffix)
		}
		for _, name := range names {
			f.write(string(service), name, f.keep(keysFolder, name, nil))
		}
	}
	f.write(string(events.Registry), rootKeyFile, f.keep(operator, rootKeyFile, ident.NewRootSecret))
	f.writeVariables()
	return Secrets{filepath.Join(root, operator, rootKeyFile), filepath.Join(root, operator, "ca.crt"), until}, f.err
}

// openKeys makes the operator's keys in a new folder. In one that has been filled it makes none of the keyring's,
// and refuses a file that would take an earlier key away from a service, whose copy may be the last that is intact.
func openKeys(root string) error {
	dir := filepath.Join(root, keysFolder)
	for _, service := range Services() {
		copies, _ := keyring.Read(filepath.Join(root, string(service)), KeysOf(service)...) // a bad copy is written anew
		for _, name := range KeysOf(service) {
			copied := *copies.Of(name)
			if copied == nil {
				continue
			}
			ring, err := keyring.Read(dir, name)
			if err != nil {
				return fmt.Errorf("%w; the folder %s has a copy", err, service)
			}
			if own := *ring.Of(name); !own.Continues(copied.Mark()) && !own.Continues(keyring.LostHistory(copied.Mark()).Mark()) {
				return fmt.Errorf("%s and %s differ, so one is damaged. Delete the second if `remit cluster setup` takes the first, and otherwise copy it over the first",
					filepath.Join(dir, name), filepath.Join(root, string(service), name))
			}
		}
	}
	_, ringErr := keyring.Open(dir)
	_, consoleErr := keyring.OpenConsoleKey(dir)
	return cmp.Or(ringErr, consoleErr)
}

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// hostsOf gives each part its name in docker-compose.yml, loopback, and those that are asked for.
func hostsOf(asked []string) (map[string][]string, error) {
	hosts := map[string][]string{operator: nil, clickHouse: nil, natsPart: {"nats-1", "nats-2", "nats-3"}}
	for _, service := range Services() {
		hosts[string(service)] = nil
	}
	hosts[string(bus.Gateway)] = []string{"gateway-1", "gateway-2"}
	for part := range hosts {
		hosts[part] = append(hosts[part], part, "localhost", "127.0.0.1", "::1")
	}
	for _, entry := range asked {
		part, host, _ := strings.Cut(entry, "=")
		if hosts[part] == nil || (!hostName.MatchString(host) && net.ParseIP(host) == nil) {
			return nil, fmt.Errorf("%q is not PART=HOST, with a name or an address and no port; the parts are %s", entry, strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
		}
		hosts[part] = append(hosts[part], host)
	}
	return hosts, nil
}

const clickHouseUsers = `<clickhouse>
  <profiles><default><use_skip_indexes_if_final_exact_mode>0</use_skip_indexes_if_final_exact_mode></default>%s</profiles>
  <users>
    <default remove="remove"/>
    <remit>
      <password_sha256_hex>%x</password_sha256_hex><profile>default</profile><networks><ip>::/0</ip></networks>
      <grants><query>GRANT ALL ON remit.*</query><query>GRANT TABLE ENGINE ON *</query></grants>
    </remit>
    <analyst>
      <password_sha256_hex>%x</password_sha256_hex><profile>analyst</profile><networks><ip>::/0</ip></networks>
      <grants><query>GRANT SELECT, SHOW ON remit.*</query></grants>
    </analyst>
  </users>
</clickhouse>
`

// writeVariables gives each service that has settings of its own a file for them, which the operator may edit.
func (f *folder) writeVariables() {
	writer := strings.TrimSpace(f.keep(operator, "clickhouse.password", rand.Text))
	analyst := strings.TrimSpace(f.keep(operator, "analyst.password", rand.Text))
	f.write(clickHouse, "users.xml", fmt.Sprintf(clickHouseUsers, chengine.AnalystProfile(), sha256.Sum256([]byte(writer)), sha256.Sum256([]byte(analyst))))
	for service, text := range map[events.Service]string{
		bus.Gateway:     "# REMIT_SECRET_* of tools, models and MCP servers",
		Console:         "# REMIT_PUBLIC_URL and REMIT_OIDC_*",
		events.Approval: "# REMIT_SLACK_*",
		events.Issuer:   "# REMIT_SECRET_* of the rails",
		events.Audit: "# REMIT_SECRET_* of webhooks\nREMIT_CLICKHOUSE_DSN=https://remit:" + writer + "@clickhouse:8443?secure=true" +
			"\nREMIT_CLICKHOUSE_QUERY_DSN=https://analyst:" + analyst + "@clickhouse:8443?secure=true",
	} {
		f.keep(string(service), "env", func() string { return text })
	}
}

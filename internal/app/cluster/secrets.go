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

// The folder of secrets has a subfolder for each part of the cluster: every service, and these four.
const (
	// operatorPart has every key, laid out as in a data folder.
	operatorPart = "operator"
	// authorityPart has the private keys of the certificate authorities. It is not copied to any server.
	authorityPart  = "authority"
	natsPart       = "nats"
	clickHousePart = "clickhouse"
)

const (
	keysFolder  = operatorPart + "/keys"
	rootKeyFile = "admin.key"
)

// Secrets is what an operator needs to know about a folder of secrets.
type Secrets struct {
	RootKeyFile   string    `json:"root_key_file"`
	AuthorityFile string    `json:"authority_file"`
	ExpiresAt     time.Time `json:"expires_at"`
}

// WriteSecrets fills a folder with the secrets that docker-compose.yml mounts. It keeps the keys and passwords that are
// already there, and issues new certificates. Each of extraHosts has the form PART=HOST, and adds a name or an address
// to that part's certificate.
func WriteSecrets(root string, extraHosts []string) (Secrets, error) {
	hosts, err := certificateHosts(extraHosts)
	if err != nil {
		return Secrets{}, err
	}
	if err := cmp.Or(os.MkdirAll(root, privateFolderMode), os.Chmod(root, privateFolderMode)); err != nil {
		return Secrets{}, err
	}
	// The routes between NATS servers have an authority of their own. Otherwise any service's certificate would let it
	// join the cluster as a server.
	general, generalErr := openAuthority(filepath.Join(root, authorityPart, "remit.pem"), "Remit")
	routes, routesErr := openAuthority(filepath.Join(root, authorityPart, "routes.pem"), "Remit routes")
	if err := cmp.Or(generalErr, routesErr, openKeys(root)); err != nil {
		return Secrets{}, err
	}
	f := &folder{root: root}
	until := time.Now().Add(certificateLifetime).UTC().Truncate(time.Second)
	certify := func(by authority, part, prefix string) {
		certificate, key := by.issue(part, hosts[part], until)
		f.write(part, prefix+"tls.crt", certificate)
		f.write(part, prefix+"tls.key", key)
		f.write(part, prefix+"ca.crt", by.certificate())
	}
	for part := range hosts {
		certify(general, part, "")
	}
	certify(routes, natsPart, "route-")
	for _, service := range Services() {
		names := KeysOf(service)
		if NeedsConsoleKey(service) {
			names = append(names, keyring.ConsoleFile, keyring.ConsoleFile+keyring.ChecksumSuffix)
		}
		for _, name := range names {
			f.write(string(service), name, f.readOrCreate(keysFolder, name, nil))
		}
	}
	f.write(string(events.Registry), rootKeyFile, f.readOrCreate(operatorPart, rootKeyFile, ident.NewRootSecret))
	f.writeVariables()
	return Secrets{
		RootKeyFile:   filepath.Join(root, operatorPart, rootKeyFile),
		AuthorityFile: filepath.Join(root, operatorPart, "ca.crt"),
		ExpiresAt:     until,
	}, f.err
}

// openKeys creates the operator's keys in a new folder.
//
// If a service already has a copy of a key file, that file is never created again, and it must contain every key that
// the copy has, unless the operator has declared those keys lost. The copy is about to be overwritten, and may be the
// last intact one.
func openKeys(root string) error {
	dir := filepath.Join(root, keysFolder)
	for _, service := range Services() {
		copies, _ := keyring.Read(filepath.Join(root, string(service)), KeysOf(service)...) // an unreadable copy is simply replaced
		for _, name := range KeysOf(service) {
			copied := *copies.Of(name)
			if copied == nil {
				continue
			}
			ring, err := keyring.Read(dir, name)
			if err != nil {
				return fmt.Errorf("%w; the folder %s has a copy", err, service)
			}
			own := *ring.Of(name)
			declaredLost := own.Extends(keyring.LostHistory(copied.Fingerprint()).Fingerprint())
			if !own.Extends(copied.Fingerprint()) && !declaredLost {
				return fmt.Errorf("%s and %s differ, so one is damaged. "+
					"Delete the second if `remit cluster setup` accepts the first, and otherwise copy it over the first",
					filepath.Join(dir, name), filepath.Join(root, string(service), name))
			}
		}
	}
	_, ringErr := keyring.Open(dir)
	_, consoleErr := keyring.OpenConsoleKey(dir)
	return cmp.Or(ringErr, consoleErr)
}

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// certificateHosts returns the hosts for each part's certificate: its names in docker-compose.yml, the loopback
// addresses, and the extra ones that were asked for.
func certificateHosts(asked []string) (map[string][]string, error) {
	hosts := map[string][]string{operatorPart: nil, clickHousePart: nil, natsPart: {"nats-1", "nats-2", "nats-3"}}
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
			return nil, fmt.Errorf("%q is not PART=HOST, with a name or an address and no port; the parts are %s",
				entry, strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
		}
		hosts[part] = append(hosts[part], host)
	}
	return hosts, nil
}

// clickHouseUsers is the format of ClickHouse's users.xml. It takes the analysts' profile, and the hashes of the two
// passwords.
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

// writeVariables writes ClickHouse's users.xml, and an env file for each service that has settings of its own. An
// existing env file is never overwritten, because the operator may have edited it.
func (f *folder) writeVariables() {
	writer := strings.TrimSpace(f.readOrCreate(operatorPart, "clickhouse.password", rand.Text))
	analyst := strings.TrimSpace(f.readOrCreate(operatorPart, "analyst.password", rand.Text))
	users := fmt.Sprintf(clickHouseUsers, chengine.AnalystProfile(), sha256.Sum256([]byte(writer)), sha256.Sum256([]byte(analyst)))
	f.write(clickHousePart, "users.xml", users)
	variables := map[events.Service]string{
		bus.Gateway:     "# REMIT_SECRET_* of tools, models and MCP servers; REMIT_PUBLIC_URL and REMIT_OIDC_*",
		Console:         "# REMIT_PUBLIC_URL and REMIT_OIDC_*",
		events.Approval: "# REMIT_SLACK_*",
		events.Issuer:   "# REMIT_SECRET_* of the rails",
		events.Audit: "# REMIT_SECRET_* of webhooks\nREMIT_CLICKHOUSE_DSN=https://remit:" + writer + "@clickhouse:8443?secure=true" +
			"\nREMIT_CLICKHOUSE_QUERY_DSN=https://analyst:" + analyst + "@clickhouse:8443?secure=true",
	}
	for service, text := range variables {
		f.readOrCreate(string(service), "env", func() string { return text })
	}
}

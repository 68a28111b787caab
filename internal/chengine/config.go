package chengine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/remit-gateway/remit/schemas"
)

// Merges keep their defaults: with merge_selector_base at 12, reports on 10 million events took seven times as long.
const configXML = `<clickhouse>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone>
  <max_server_memory_usage_to_ram_ratio>0.5</max_server_memory_usage_to_ram_ratio>
</clickhouse>
`

// The engine signs itself in as default, without a password, and anyone on the port could too.
// So that user may start the listener and nothing else.
//
// The only skip indexes are on run_id, which all rows that FINAL merges share. So exact mode would read more and find nothing.
const usersXML = `<clickhouse>
  <profiles><default><use_skip_indexes_if_final_exact_mode>0</use_skip_indexes_if_final_exact_mode></default></profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <password></password><profile>default</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <%[1]s>
      <password_sha256_hex>%[2]x</password_sha256_hex><profile>default</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT ALL ON remit.*</query><query>GRANT TABLE ENGINE ON *</query></grants>
    </%[1]s>
    %[3]s
  </users>
</clickhouse>
`

const analystXML = `<%[1]s>
      <password_sha256_hex>%[2]x</password_sha256_hex><profile>default</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SELECT, SHOW ON remit.*</query></grants>%[3]s
    </%[1]s>`

// rowPolicies confines a user to a tenant, whose id has only letters, digits and hyphens.
func rowPolicies(tenant string) string {
	policies := "<progress><filter>0</filter></progress>"
	for _, table := range schemas.TenantTables {
		policies += fmt.Sprintf("<%[1]s><filter>tenant = '%[2]s'</filter></%[1]s>", table, tenant)
	}
	return "<databases><remit>" + policies + "</remit></databases>"
}

func (e *Engine) writeConfig() error {
	analysts := fmt.Sprintf(analystXML, AnalystUser, sha256.Sum256([]byte(e.analystPassword)), "")
	for _, tenant := range e.tenants() {
		user, password := TenantAnalyst(e.analystPassword, tenant)
		analysts += fmt.Sprintf(analystXML, user, sha256.Sum256([]byte(password)), rowPolicies(tenant))
	}
	return errors.Join(
		os.MkdirAll(e.dir, 0o700),
		os.WriteFile(filepath.Join(e.dir, "config.xml"), []byte(configXML), 0o600),
		os.WriteFile(filepath.Join(e.dir, "users.xml"), fmt.Appendf(nil, usersXML, writerUser, sha256.Sum256([]byte(e.writerPassword)), analysts), 0o600),
	)
}

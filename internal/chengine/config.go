package chengine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const configXML = `<clickhouse>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone>
  <max_server_memory_usage_to_ram_ratio>0.5</max_server_memory_usage_to_ram_ratio>
</clickhouse>
`

// The engine signs itself in as default, without a password, and anyone on the port could too.
// So that user may start the listener and nothing else.
const usersXML = `<clickhouse>
  <profiles><default/></profiles>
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
    <%[3]s>
      <password_sha256_hex>%[4]x</password_sha256_hex><profile>default</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SELECT, SHOW ON remit.*</query></grants>
    </%[3]s>
  </users>
</clickhouse>
`

func (e *Engine) writeConfig() error {
	users := fmt.Appendf(nil, usersXML,
		writerUser, sha256.Sum256([]byte(e.writerPassword)), AnalystUser, sha256.Sum256([]byte(e.analystPassword)))
	return errors.Join(
		os.MkdirAll(e.dir, 0o700),
		os.WriteFile(filepath.Join(e.dir, "config.xml"), []byte(configXML), 0o600),
		os.WriteFile(filepath.Join(e.dir, "users.xml"), users, 0o600),
	)
}

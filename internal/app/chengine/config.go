package chengine

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit-gateway/remit/schemas"
)

// The engine signs itself in as default, without a password. To keep others from doing so, it runs a query only for a request
// that one of the rules matches, and each rule needs a password that never leaves Remit's process and this folder.
//
// Merges keep their defaults: with merge_selector_base at 12, reports on 10 million events took seven times as long.
const configXML = `<clickhouse>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone>
  <max_server_memory_usage_to_ram_ratio>0.5</max_server_memory_usage_to_ram_ratio>
  <ignore_empty_sql_security_in_create_view_query>false</ignore_empty_sql_security_in_create_view_query>
  <http_handlers>
    <rule><url>/play</url><methods>GET</methods><handler><type>play</type></handler></rule>
    <rule><url>/ping</url><methods>GET</methods><handler><type>ping</type></handler></rule>
    %s
  </http_handlers>
</clickhouse>
`

const ruleXML = `<rule><headers><Authorization>Basic %s</Authorization></headers><handler><type>dynamic_query_handler</type></handler></rule>`

// The views read the tables with definerUser's rights, so a tenant's analyst needs none on the tables. With any, functions
// such as mergeTreeIndex would show them what the row policies hide.
//
// The only skip indexes are on run_id, which all rows that FINAL merges share. So exact mode would read more and find nothing.
const usersXML = `<clickhouse>
  <profiles>
    <default><use_skip_indexes_if_final_exact_mode>0</use_skip_indexes_if_final_exact_mode></default>
    <writer><profile>default</profile>
      <default_normal_view_sql_security>DEFINER</default_normal_view_sql_security><default_view_definer>` + definerUser + `</default_view_definer>
    </writer>
    %s
  </profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <password></password><profile>default</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    %s
  </users>
</clickhouse>
`

const userXML = `<%[1]s>
      <password_sha256_hex>%[2]x</password_sha256_hex><profile>%[3]s</profile><networks><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT %[4]s</query></grants>%[5]s
    </%[1]s>`

// rowPolicies are definerUser's, and so apply beneath the views. There currentUser() is still the user who asked.
func rowPolicies() string {
	filter := fmt.Sprintf("currentUser() IN ('%s', '%s') OR tenant = substring(currentUser(), %d)", writerUser, AnalystUser, len(tenantPrefix)+1)
	var policies strings.Builder
	for _, table := range schemas.TenantTables {
		fmt.Fprintf(&policies, "<%[1]s><filter>%[2]s</filter></%[1]s>", table, filter)
	}
	return "<databases><remit>" + policies.String() + "</remit></databases>"
}

func (e *Engine) writeConfig() error {
	var rules, users strings.Builder
	add := func(user, password, profile string, grants []string, policies string) {
		fmt.Fprintf(&rules, ruleXML, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
		fmt.Fprintf(&users, userXML, user, sha256.Sum256([]byte(password)), profile, strings.Join(grants, "</query><query>GRANT "), policies)
	}
	add(writerUser, e.writerPassword, "writer", []string{"ALL ON remit.*", "TABLE ENGINE ON *", "SELECT ON system.parts_columns", "SET DEFINER ON " + definerUser}, "")
	add(definerUser, rand.Text(), "definer", []string{"SELECT ON remit.*"}, rowPolicies())
	add(AnalystUser, e.readerPassword, "analyst", []string{"SELECT, SHOW ON remit.*"}, "")
	var views []string
	for _, view := range schemas.Views() {
		views = append(views, "SELECT ON remit."+view)
	}
	for _, tenant := range e.tenants() {
		add(tenantPrefix+tenant, e.readerPassword, "tenant", views, "")
	}
	return errors.Join(
		os.MkdirAll(e.dir, 0o700),
		os.WriteFile(filepath.Join(e.dir, "config.xml"), fmt.Appendf(nil, configXML, &rules), 0o600),
		os.WriteFile(filepath.Join(e.dir, "users.xml"), fmt.Appendf(nil, usersXML, AnalystProfile()+tenantProfile()+definerProfile(), &users), 0o600),
	)
}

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

// The entries of an Engine's folder.
const (
	configFile = "config.xml"
	usersFile  = "users.xml"
	dataFolder = "data"
	// tenantsFolder has an empty folder for each tenant whose analyst has ever signed in.
	tenantsFolder = "analysts"
)

// configXML is the server's configuration, with a placeholder for one ruleXML for each user.
//
// The engine signs itself in as the user "default", which has no password. To keep others from doing the same over
// HTTP, it runs a query only for a request that matches a rule, and each rule requires a password that never leaves
// Remit's process and the engine's folder.
//
// The merge settings keep their defaults: with merge_selector_base at 12, reports over 10 million events took seven
// times as long.
const configXML = `<clickhouse>
  <users_config>` + usersFile + `</users_config>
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

// ruleXML lets a request run a query if it has exactly the given Basic credentials.
const ruleXML = `<rule>
      <headers><Authorization>Basic %s</Authorization></headers><handler><type>dynamic_query_handler</type></handler>
    </rule>`

// usersXML has placeholders for more profiles and for the users.
//
// The writer's profile makes every view read the tables with definerUser's rights, so a tenant's analyst needs no
// rights on the tables. With any such right, functions such as mergeTreeIndex would show them what the row policies
// hide.
//
// The exact mode of skip indexes is off. The only such indexes are on run_id, which is the same in all rows that FINAL
// merges into one, so that mode would read more data and never change a result.
const usersXML = `<clickhouse>
  <profiles>
    <default><use_skip_indexes_if_final_exact_mode>0</use_skip_indexes_if_final_exact_mode></default>
    <writer><profile>default</profile>
      <default_normal_view_sql_security>DEFINER</default_normal_view_sql_security>
      <default_view_definer>` + definerUser + `</default_view_definer>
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

// userXML takes a user's name, the hash of its password, its profile, its grants and its row policies.
const userXML = `<%[1]s>
      <password_sha256_hex>%[2]x</password_sha256_hex><profile>%[3]s</profile><networks><ip>127.0.0.1</ip></networks>
      <grants>%[4]s</grants>%[5]s
    </%[1]s>`

// account is a user of the engine.
type account struct {
	name, password, profile string
	grants                  []string
	// rowPolicies is XML, or empty.
	rowPolicies string
}

// accounts lists every user but "default".
func (e *Engine) accounts() []account {
	writerGrants := []string{"ALL ON remit.*", "TABLE ENGINE ON *", "SELECT ON system.parts_columns", "SET DEFINER ON " + definerUser}
	accounts := []account{
		{name: writerUser, password: e.writerPassword, profile: "writer", grants: writerGrants},
		{name: definerUser, password: rand.Text(), profile: "definer", grants: []string{"SELECT ON remit.*"}, rowPolicies: rowPolicies()},
		{name: AnalystUser, password: e.readerPassword, profile: "analyst", grants: []string{"SELECT, SHOW ON remit.*"}},
	}
	var viewGrants []string
	for _, view := range schemas.Views() {
		viewGrants = append(viewGrants, "SELECT ON remit."+view)
	}
	for _, tenant := range e.tenants() {
		accounts = append(accounts, account{name: tenantPrefix + tenant, password: e.readerPassword, profile: "tenant", grants: viewGrants})
	}
	return accounts
}

// rowPolicies returns the XML that limits a tenant's analyst to that tenant's rows. The policies belong to definerUser,
// so they apply when a view reads a table. Even then, currentUser() is the user who sent the query.
func rowPolicies() string {
	filter := fmt.Sprintf("currentUser() IN ('%s', '%s') OR tenant = substring(currentUser(), %d)",
		writerUser, AnalystUser, len(tenantPrefix)+1)
	var policies strings.Builder
	for _, table := range schemas.TenantTables {
		shared := ""
		if table == "payment_rows" {
			// A closing of all tenants locks this tenant's month too. Its row has only the month and a position.
			shared = " OR (tenant = '' AND type = 'month.closed')"
		}
		fmt.Fprintf(&policies, "<%[1]s><filter>%[2]s%[3]s</filter></%[1]s>", table, filter, shared)
	}
	return "<databases><remit>" + policies.String() + "</remit></databases>"
}

// writeConfig writes the files that the child reads when it starts.
func (e *Engine) writeConfig() error {
	var rules, users strings.Builder
	for _, user := range e.accounts() {
		var grants strings.Builder
		for _, grant := range user.grants {
			fmt.Fprintf(&grants, "<query>GRANT %s</query>", grant)
		}
		fmt.Fprintf(&rules, ruleXML, base64.StdEncoding.EncodeToString([]byte(user.name+":"+user.password)))
		fmt.Fprintf(&users, userXML, user.name, sha256.Sum256([]byte(user.password)), user.profile, &grants, user.rowPolicies)
	}
	profiles := AnalystProfile() + tenantProfile() + definerProfile()
	return errors.Join(
		os.MkdirAll(e.dir, 0o700),
		os.WriteFile(filepath.Join(e.dir, configFile), fmt.Appendf(nil, configXML, &rules), 0o600),
		os.WriteFile(filepath.Join(e.dir, usersFile), fmt.Appendf(nil, usersXML, profiles, &users), 0o600),
	)
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func stdioSetting(fields string) string {
	return fmt.Sprintf("REMIT_MCP_COMMANDS=[{server_id: files, command: [%q, %s], %s}]", must(os.Executable()), probeArgument, fields)
}

func TestAStdioServerGetsOnlyWhatItsSettingsName(t *testing.T) {
	d := openDepot(t, noEngine, "PASSED=1", "HIDDEN=2", "REMIT_SECRET_FILES=x", stdioSetting("env: [PASSED, SET=3, UNSET], credential_variable: TOKEN"))
	d.register("credential: files")
	d.pin("probe", "")
	contains(t, d.call("files__probe", "{}"), `"[PASSED=1 SET=3 TOKEN=x HOME=/sandbox-home PATH=`+filepath.Dir(must(os.Executable()))+
		`:/usr/local/bin:/usr/bin:/bin PWD=`+must(os.Getwd())+`]"`)
	contains(t, d.call("files__probe", `{"exit":"now"}`), "outcome is unknown")
	contains(t, d.call("files__probe", "{}"), "PASSED=1")
	d.edit("server_id: files", "server_id: other, owner_team: t}, {server_id: files")
	_, stderr, _ := d.try("", "mcp", "review", "other")
	contains(t, stderr, "not in the setting mcp_commands")
}

func TestASandboxedServerHasNoNetworkAndOnlyItsPaths(t *testing.T) {
	writable, readable, other := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{readable, other} {
		must(0, os.WriteFile(filepath.Join(dir, "f"), nil, 0o600))
	}
	d := openDepot(t, noEngine, stdioSetting(fmt.Sprintf("sandbox: {read_paths: [/usr, /lib, /lib64, %q], write_paths: [%q]}", readable, writable)))
	d.register("")
	d.pin("probe", "")
	for arguments, want := range map[string]string{
		`{"read":"` + readable + `/f"}`: "u003cnil", `{"write":"` + writable + `/f"}`: "u003cnil", `{"write":"` + readable + `/f"}`: "read-only file system",
		`{"read":"` + other + `/f"}`: "no such file", `{"dial":"` + d.files.Listener.Addr().String() + `"}`: "connection refused",
	} {
		contains(t, d.call("files__probe", arguments), want)
	}
	must(os.Stat(filepath.Join(writable, "f")))
}

func TestAStdioServerReachesNothingOfRemitsByDefault(t *testing.T) {
	project := t.TempDir()
	settings, document := filepath.Join(project, "settings.yaml"), filepath.Join(project, "document")
	must(0, os.WriteFile(document, nil, 0o600))
	must(0, os.WriteFile(settings, fmt.Appendf(nil, "mcp_commands: [{server_id: files, command: [%q, %s, %q]}]", must(os.Executable()), probeArgument, project), 0o600))
	must(0, os.WriteFile(filepath.Join(project, ".env"), []byte("REMIT_SECRET_CRM=x"), 0o600))
	d := openDepot(t, noEngine, "REMIT_CONFIG="+settings)
	d.register("")
	d.pin("probe", "")
	process := fmt.Sprint("/proc/", d.PID())
	for _, path := range []string{
		filepath.Join(d.Data, "admin.key"), filepath.Join(d.Data, "keys", "signing.key"), settings, filepath.Join(project, ".env"),
		process + "/environ", process + "/cmdline", process + "/root" + settings, "/proc/1/root" + settings,
	} {
		must(os.Stat(strings.TrimPrefix(path, "/proc/1/root")))
		if answer := d.call("files__probe", `{"read":"`+path+`"}`); !strings.Contains(answer, "no such file") && !strings.Contains(answer, "permission denied") {
			t.Errorf("reading %s gave %s", path, answer)
		}
	}
	contains(t, d.call("files__probe", `{"read":"`+document+`"}`), "u003cnil")
	contains(t, d.call("files__probe", `{"dial":"`+d.files.Listener.Addr().String()+`"}`), "u003cnil")
}

func TestWithoutASandboxAServerStartsOnlyIfItsEntrySaysNone(t *testing.T) {
	programs := t.TempDir()
	d := openDepot(t, noEngine, "PATH="+programs, stdioSetting(""))
	d.register("")
	_, stderr, _ := d.try("", "mcp", "review", "files")
	contains(t, stderr, "not run", "install bubblewrap", "sandbox: none")

	refusing := "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
	must(0, os.WriteFile(filepath.Join(programs, "bwrap"), []byte(refusing), 0o700))
	_, stderr, _ = d.try("", "mcp", "review", "files")
	contains(t, stderr, "not run", "No permissions", "allow user namespaces")

	d.Env = append(d.Env, stdioSetting("sandbox: none, env: [SET=1]"))
	d.restart()
	d.pin("probe", "")
	contains(t, d.call("files__probe", "{}"), `"[SET=1]"`)
}

// lastNote is a probe's memory.
var lastNote string

// takeNote returns the earlier notes that a probe finds in its memory and in each place for scratch files, and adds one.
func takeNote(note string) string {
	found := "memory:" + lastNote
	lastNote = note
	for _, folder := range []string{"/tmp", "/dev/shm", os.Getenv("HOME"), "."} {
		path := filepath.Join(folder, "probe-note")
		earlier, _ := os.ReadFile(path)
		must(0, os.WriteFile(path, []byte(note), 0o600))
		found += " file:" + string(earlier)
	}
	return found
}

func TestTenantsAndUsersShareNoProcessUnlessTheEntrySaysSo(t *testing.T) {
	d := openDepot(t, noEngine, stdioSetting("max_processes: 2"))
	d.register("")
	d.pin("probe", "")
	keyOf := func(tenant, user string) *api.NewKey {
		return d.key(api.Grant{Tenant: tenant, Role: "bot", User: user})
	}
	ann, ben, cy, otherAnn, backend := keyOf("acme", "ann"), keyOf("acme", "ben"), keyOf("acme", "cy"), keyOf("globex", "ann"), d.agent
	finds := func(key *api.NewKey, note, want string, headers ...string) {
		t.Helper()
		d.agent = key
		contains(t, d.call("files__probe", `{"note":"`+note+`"}`, headers...), `"memory:`+want+strings.Repeat(" file:"+want, 4)+`"`)
	}
	finds(otherAnn, "of globex", "")
	finds(ann, "of ann", "")
	finds(backend, "for ann", "", "Remit-User", "ann")
	finds(backend, "for ben", "", "Remit-User", "ben")
	finds(backend, "again", "for ann", "Remit-User", "ann")
	finds(ben, "of ben", "")
	finds(keyOf("acme", "ann"), "again", "of ann")
	d.agent = cy
	contains(t, d.call("files__probe", "{}"), "max_processes")

	d.Env = append(d.Env, stdioSetting("process_per: tenant"))
	d.restart()
	finds(ann, "of ann", "")
	finds(ben, "of ben", "of ann")
	finds(otherAnn, "of globex", "")
}

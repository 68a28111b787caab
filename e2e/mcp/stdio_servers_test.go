package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func stdioSetting(fields string) string {
	return fmt.Sprintf("REMIT_MCP_COMMANDS=[{server_id: files, command: [%q, %s], %s}]",
		testbed.Must(os.Executable()), probeArgument, fields)
}

func TestAStdioServerGetsOnlyWhatItsSettingsName(t *testing.T) {
	testbed.NeedBubblewrap(t)
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, "PASSED=1", "HIDDEN=2",
		"REMIT_SECRET_FILES=x", stdioSetting("env: [PASSED, SET=3, UNSET], credential_variable: TOKEN"))
	f.Register("credential: files")
	f.Pin("probe", "")
	testkit.Contains(t, f.Call("files__probe", "{}"),
		`"[PASSED=1 SET=3 TOKEN=x HOME=/sandbox-home PATH=`+filepath.Dir(testbed.Must(os.Executable()))+
			`:/usr/local/bin:/usr/bin:/bin PWD=`+testbed.Must(os.Getwd())+`]"`)
	testkit.Contains(t, f.Call("files__probe", `{"exit":"now"}`), "outcome is unknown")
	testkit.Contains(t, f.Call("files__probe", "{}"), "PASSED=1")
	f.EditPolicy("server_id: files", "server_id: other, owner_team: t}, {server_id: files")
	_, stderr, _ := f.TryCLI("", "mcp", "review", "other")
	testkit.Contains(t, stderr, "not in the setting mcp_commands")
}

func TestASandboxedServerHasNoNetworkAndOnlyItsPaths(t *testing.T) {
	testbed.NeedBubblewrap(t)
	writable, readable, other := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{readable, other} {
		testbed.Check(t, os.WriteFile(filepath.Join(dir, "f"), nil, 0o600))
	}
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine,
		stdioSetting(fmt.Sprintf("sandbox: {read_paths: [/usr, /lib, /lib64, %q], write_paths: [%q]}", readable, writable)))
	f.Register("")
	f.Pin("probe", "")
	for arguments, want := range map[string]string{
		`{"read":"` + readable + `/f"}`: "u003cnil", `{"write":"` + writable + `/f"}`: "u003cnil",
		`{"write":"` + readable + `/f"}`: "read-only file system",
		`{"read":"` + other + `/f"}`:     "no such file", `{"dial":"` + f.Upstream.Listener.Addr().String() + `"}`: "connection refused",
	} {
		testkit.Contains(t, f.Call("files__probe", arguments), want)
	}
	testbed.Must(os.Stat(filepath.Join(writable, "f")))
}

func TestAStdioServerReachesNothingOfRemitsByDefault(t *testing.T) {
	testbed.NeedBubblewrap(t)
	project := t.TempDir()
	settings := filepath.Join(project, "settings.yaml")
	document := filepath.Join(project, "document")
	testbed.Check(t, os.WriteFile(document, nil, 0o600))
	testbed.Check(t,
		os.WriteFile(settings, fmt.Appendf(nil, "mcp_commands: [{server_id: files, command: [%q, %s, %q]}]",
			testbed.Must(os.Executable()), probeArgument, project), 0o600))
	testbed.Check(t, os.WriteFile(filepath.Join(project, ".env"), []byte("REMIT_SECRET_CRM=x"), 0o600))
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, "REMIT_CONFIG="+settings)
	f.Register("")
	f.Pin("probe", "")
	process := fmt.Sprint("/proc/", f.PID())
	for _, path := range []string{
		filepath.Join(f.Data, "admin.key"), filepath.Join(f.Data, "keys", "signing.key"), settings, filepath.Join(project, ".env"),
		process + "/environ", process + "/cmdline", process + "/root" + settings, "/proc/1/root" + settings,
	} {
		testbed.Must(os.Stat(strings.TrimPrefix(path, "/proc/1/root")))
		if answer := f.Call("files__probe", `{"read":"`+path+`"}`); !strings.Contains(answer, "no such file") &&
			!strings.Contains(answer, "permission denied") {
			t.Errorf("reading %s gave %s", path, answer)
		}
	}
	testkit.Contains(t, f.Call("files__probe", `{"read":"`+document+`"}`), "u003cnil")
	testkit.Contains(t, f.Call("files__probe", `{"dial":"`+f.Upstream.Listener.Addr().String()+`"}`), "u003cnil")
}

func TestBesideACloudIdentityAServerWithTheNetworkRunsOnlyIfItsEntryAllows(t *testing.T) {
	testbed.NeedBubblewrap(t)
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	cloud := fakes.NewCloud(provider.Server)
	t.Cleanup(cloud.Close)
	f := testkit.StartMCPUnregistered(t, append(testbed.Must(cloud.Env(t.TempDir())), testkit.NoEngine, stdioSetting(""))...)
	f.Register("")
	f.Pin("probe", "")
	testkit.Contains(t, f.Call("files__probe", "{}"), "HOME=")

	f.AppendPolicy(`models: [{catalog: openai/gpt-5.5, cloud: azure, base_url: "` + cloud.URL + `/azure/openai/v1"}]`)
	const advice = "allow_machine_identity: true"
	testkit.Contains(t, f.Call("files__probe", "{}"), "is not run", advice)
	_, stderr, _ := f.TryCLI("", "mcp", "review", "files")
	testkit.Contains(t, stderr, advice)
	_, findings := f.Send(f.RootKey, "POST /v1/doctor", "{}")
	testkit.Contains(t, findings, advice)

	f.Env = append(f.Env, stdioSetting(advice))
	f.Restart()
	testkit.Contains(t, f.Call("files__probe", "{}"), "HOME=")
}

func TestWithoutASandboxAServerStartsOnlyIfItsEntrySaysNone(t *testing.T) {
	programs := t.TempDir()
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, "PATH="+programs, stdioSetting(""))
	f.Register("")
	_, stderr, _ := f.TryCLI("", "mcp", "review", "files")
	testkit.Contains(t, stderr, "not run", "install bubblewrap", "sandbox: none")

	refusing := "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
	testbed.Check(t, os.WriteFile(filepath.Join(programs, "bwrap"), []byte(refusing), 0o700))
	_, stderr, _ = f.TryCLI("", "mcp", "review", "files")
	testkit.Contains(t, stderr, "not run", "No permissions", "allow user namespaces")

	f.Env = append(f.Env, stdioSetting("sandbox: none, env: [SET=1]"))
	f.Restart()
	f.Pin("probe", "")
	testkit.Contains(t, f.Call("files__probe", "{}"), `"[SET=1]"`)
}

func TestTenantsAndUsersShareNoProcessUnlessTheEntrySaysSo(t *testing.T) {
	testbed.NeedBubblewrap(t)
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, stdioSetting("max_processes: 2"))
	f.Register("")
	f.Pin("probe", "")
	keyOf := func(tenant, user string) *api.NewKey {
		return f.CreateKey(api.Grant{Tenant: tenant, Role: "bot", User: user})
	}
	ann := keyOf("acme", "ann")
	ben := keyOf("acme", "ben")
	cy := keyOf("acme", "cy")
	otherAnn := keyOf("globex", "ann")
	backend := f.Agent
	finds := func(key *api.NewKey, note, want string, headers ...string) {
		t.Helper()
		f.Agent = key
		testkit.Contains(t, f.Call("files__probe", `{"note":"`+note+`"}`, headers...), `"memory:`+want+strings.Repeat(" file:"+want, 4)+`"`)
	}
	finds(otherAnn, "of globex", "")
	finds(ann, "of ann", "")
	finds(backend, "for ann", "", "Remit-User", "ann")
	finds(backend, "for ben", "", "Remit-User", "ben")
	finds(backend, "again", "for ann", "Remit-User", "ann")
	finds(ben, "of ben", "")
	finds(keyOf("acme", "ann"), "again", "of ann")
	f.Agent = cy
	testkit.Contains(t, f.Call("files__probe", "{}"), "max_processes")

	f.Env = append(f.Env, stdioSetting("process_per: tenant"))
	f.Restart()
	finds(ann, "of ann", "")
	finds(ben, "of ben", "of ann")
	finds(otherAnn, "of globex", "")
}

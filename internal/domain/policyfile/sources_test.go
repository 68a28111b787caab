package policyfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

// named returns the texts as the files a.yaml, b.yaml and so on.
func named(texts ...string) (files []api.PolicyFile) {
	for i, text := range texts {
		files = append(files, api.PolicyFile{Name: fmt.Sprintf("%c.yaml", 'a'+i), Content: []byte(text)})
	}
	return files
}

func TestSeveralFilesAreOnePolicy(t *testing.T) {
	file, err := ReadFiles(named(
		"roles: [{name: a}]\ntenants:\n", "# nothing yet\n", `{"version": 1, "tenants": [{"tenant_id": "acme"}]}`,
		"version: 1\nroles:\n  - name: b\n    scopes: ['tool:*']\nwebhooks:\n- {url: 'https://a.example', credential: a, events: [freeze.set]}",
	))
	if err != nil {
		t.Fatal(err)
	}
	role, _ := file.LocateEntry("roles", "b")
	warnings := file.Warnings(Environment{Current: file.Policy, IsSet: func(string) bool { return true }})
	got := fmt.Sprint(len(file.Roles), " ", role, " ", file.Locate("tenants[0]"), " ", file.LocateBindings(), " ", warnings)
	const want = "2 d.yaml:3 c.yaml:1 map[REMIT_SECRET_A signs_webhooks_to https://a.example:d.yaml:6] [d.yaml:4: roles[0].scopes[0]: grants"
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestEachErrorNamesItsFile(t *testing.T) {
	const first = "version: 1\nroles: [&a {name: a}]\nspending: {issuer: a, currencies: []}\n"
	for second, want := range map[string]string{
		"roles:\n- name: b\n- name: a":            `b.yaml:3: roles[1].name: "a" is listed twice; it is also at a.yaml:2`,
		"\nspending: {issuer: b, currencies: []}": "b.yaml:2: spending: is also at a.yaml:3",
		"version: 2":           "b.yaml:1: version: differs from the version at a.yaml:1",
		"\nroles: {name: b}":   "b.yaml:2: roles: must be a list",
		"\nrolls: []":          "b.yaml:2: rolls: is not a known field; did you mean roles?",
		"roles: []\nroles: []": "b.yaml:2: roles: is a duplicate key",
		"roles:\n- {}":         "b.yaml:2: roles[0].name: is required",
		"roles:\n- *a":         "b.yaml:2: this is not valid YAML or JSON: unknown anchor",
		"- name: b":            "b.yaml:1: must be a mapping",
		"":                     "b.yaml:1: the file is empty",
		"\xff\xfe\r\x00\n\x00": "b.yaml:1: the file is empty",
	} {
		_, err := ReadFiles(named(first, second))
		if problem, ok := errors.AsType[*api.Problem](err); !ok || len(problem.Errors) != 1 || !strings.HasPrefix(problem.Errors[0].String(), want) {
			t.Errorf("with %q: %v", second, err)
		}
	}
	for _, files := range [][]api.PolicyFile{nil, named("# a", "# b"), named("roles: []", "tools: []")} {
		if _, err := ReadFiles(files); err == nil {
			t.Errorf("%q is accepted", files)
		}
	}
}

func TestScenariosAreToldFromPolicies(t *testing.T) {
	for source, want := range map[string]bool{
		"tests: []": true, `{"version": 1, "tests": []}`: true, "tests: []\nroles: []": false, "version: 1 # tests": false, "tests: [": false,
	} {
		if IsScenarios([]byte(source)) != want {
			t.Errorf("for %q, want %v", source, want)
		}
	}
}

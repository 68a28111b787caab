package policyfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestAServerUsesOnlyTheSecretsThatAreBoundToIt(t *testing.T) {
	for fields, want := range map[string]string{
		`url: "https://h.example/${secret:a}?k=${secret:a}", headers: {X-Key: "${secret:a}"}`: "REMIT_SECRET_A sent_to https://h.example",
		`version: "1"`:                         "REMIT_SECRET_A given_to_program s",
		`url: "https://h.example/${secret:b}"`: "not among the server's credentials",
		`url: "https://h.example", headers: {X-Key: "${secret:b}"}`:    "not among the server's credentials",
		`url: "https://${secret:a}.example/"`:                          "must be a URL",
		`url: "https://h.example${secret:a}"`:                          "must be a URL",
		`url: "https://h.example", headers: {Host: x}`:                 "Remit sets itself",
		`url: "https://h.example", headers: {Authorization: Bearer x}`: "must refer to a credential",
	} {
		file, err := Read([]byte("version: 1\nmcp_servers: [{server_id: s, owner_team: t, credentials: [a], " + fields + "}]"))
		got := fmt.Sprint(err)
		if err == nil {
			binding := file.Document.Bindings()[0]
			got = fmt.Sprintf("%s %s %s", binding.Subject, binding.Use, binding.Target)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", fields, got)
		}
	}
}

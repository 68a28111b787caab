package policyfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestGroupsOfApproversAreChecked(t *testing.T) {
	const (
		corp    = `{name: corp, issuer: "https://corp.example", rules: [{group: staff, scopes: [approval:decide]}]},`
		partner = `{name: partner, issuer: "https://partner.example", rules: [{group: staff, scopes: [approval:decide]}]},`
		cluster = `{name: cluster, issuer: "https://k8s.example", audience: a, rules: [{group: g, service_account: s, scopes: [admin:audit]}]},`
	)
	for _, test := range []struct{ providers, approval, want string }{
		{corp + cluster, "approvers: [group:finance], quorum: 3", ""},
		{corp, "approvers: [group:finance@example.com, group:/a/b]", ""},
		{corp + partner, "approvers: [group:finance@partner]", ""},
		{corp + partner, "approvers: [group:finance]", "as in group:finance@corp"},
		{cluster, "approvers: [group:finance@cluster]", "a rule for people"},
		{corp, `approvers: ["group:"]`, "needs the group's name"},
		{corp, "approvers: [group:finance], quorum: 0", "from 1 to 100"},
		{corp, "approvers: [group:finance], quorum: 101", "from 1 to 100"},
	} {
		var got string
		source := fmt.Sprintf("version: 1\nidentity_providers: [%s]\napproval_policies: [{name: default, %s}]", test.providers, test.approval)
		if _, err := Read([]byte(source)); err != nil {
			got = fmt.Sprint(errorsIn(source))
		}
		if !strings.Contains(got, test.want) || (test.want == "") != (got == "") {
			t.Errorf("%s gives %q, want %q", test.approval, got, test.want)
		}
	}
	if got := fmt.Sprint(errorsIn("version: 1\napprovers: [{user: group:finance}]")); !strings.Contains(got, "cannot start with group:") {
		t.Errorf("a group as a user gives %s", got)
	}
}

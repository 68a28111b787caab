package policyfile

import (
	"strings"
	"testing"
)

func TestAccounting(t *testing.T) {
	const start = "version: 1\ntenants: [{tenant_id: acme}]\naccounting: "
	file, err := Read([]byte(start + `{accounts: {models: 0610}, cost_centres: [
  {tenant: acme, agent: writer, cost_centre: 100}, {team: care, cost_centre: Support}]}`))
	if err != nil {
		t.Fatal(err)
	}
	accounting := file.Document.Accounting
	got := strings.Join([]string{
		accounting.Accounts.Models,
		accounting.CostCentreOf("acme", "care", "writer"), accounting.CostCentreOf("globex", "care", "writer"),
		accounting.CostCentreOf("acme", "sales", ""), accounting.CostCentreOf("acme", "", ""),
	}, " ")
	if got != "0610 100 Support sales acme" {
		t.Errorf("got %s", got)
	}

	for section, want := range map[string]string{
		`{accounts: {fees: " "}}`:                                                                  "accounting.accounts.fees: must not be empty",
		`{accounts: {fees: "a\tb"}}`:                                                               "control characters",
		`{cost_centres: [{team: care}]}`:                                                           "cost_centre",
		`{cost_centres: [{team: "", cost_centre: a}]}`:                                             "team: must not be empty",
		`{cost_centres: [{tenant: acne, cost_centre: a}]}`:                                         "is not listed under tenants",
		`{cost_centres: [{agent: bot@2, cost_centre: a}]}`:                                         "without its version",
		`{cost_centres: [{team: care, cost_centre: a}, {team: care, agent: bot, cost_centre: b}]}`: "cost_centres[1]: is never used",
	} {
		if _, err := Read([]byte(start + section)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want %q", section, err, want)
		}
	}
}

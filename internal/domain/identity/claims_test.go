package identity

import (
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

func parseClaims(t *testing.T, members string) (claims Claims) {
	if err := json.Unmarshal([]byte("{"+members+"}"), &claims); err != nil {
		t.Fatal(err)
	}
	return claims
}

func TestOnlyAnAddressThatTheProviderVouchesForIsVerified(t *testing.T) {
	const ann, google = `"email": "Ann@Example.com",`, `"iss": "https://accounts.google.com", "email_verified": true,`
	for members, want := range map[string]string{
		ann + `"email_verified": true`:                    "ann@example.com",
		ann + `"email_verified": "true"`:                  "ann@example.com",
		ann + `"email_verified": "false"`:                 "",
		ann + `"email_verified": [true]`:                  "",
		ann + `"tid": "entra"`:                            "",
		ann + `"xms_edov": true`:                          "ann@example.com",
		ann + `"xms_edov": true, "email_verified": false`: "",
		google + ann + `"hd": "example.com"`:              "ann@example.com",
		google + ann + `"name": "a personal account"`:     "",
		google + `"email": "ann@gmail.com"`:               "ann@gmail.com",
	} {
		if got := parseClaims(t, members).VerifiedEmail(); got != want {
			t.Errorf("%s gives %q, want %q", members, got, want)
		}
	}
}

func TestGroupsAreReadAsEachProviderSendsThem(t *testing.T) {
	for _, test := range []struct {
		claim, members string
		want           []string
		leftOut        bool
	}{
		{"", `"groups": ["/finance/payables", 7, ""]`, []string{"/finance/payables"}, false},
		{"", `"groups": "finance"`, []string{"finance"}, false},
		{"", `"hd": "example.com"`, nil, false},
		{"realm_access.roles", `"realm_access": {"roles": ["auditor"]}`, []string{"auditor"}, false},
		{"realm_access.roles", `"realm_access": "auditor"`, nil, false},
		{"https://example.com/groups", `"https://example.com/groups": ["finance"]`, []string{"finance"}, false},
		{"", `"_claim_names": {"groups": "src1"}`, nil, true},
		{"", `"hasgroups": true`, nil, true},
		{"roles", `"_claim_names": {"groups": "src1"}, "roles": ["auditor"]`, []string{"auditor"}, false},
	} {
		got, err := parseClaims(t, test.members).groups(&policy.IdentityProvider{GroupsClaim: test.claim})
		if !slices.Equal(got, test.want) || (err != nil) != test.leftOut {
			t.Errorf("%s gives %q and %v", test.members, got, err)
		}
	}
}

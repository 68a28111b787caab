package policy

import "testing"

func TestAnEntrysHashCoversWhereAndHowItsAPIIsCalled(t *testing.T) {
	hashAfter := func(change func(*APIServer)) string {
		server := APIServer{ServerID: "crm", URL: "https://crm.example", Credential: "crm"}
		change(&server)
		rules := New(&Document{APIServers: []APIServer{server}, Tools: []Tool{{ToolID: "crm.close", APIServer: "crm"}, {ToolID: "own"}}})
		if own := rules.Tools["own"]; own.EntryHash() != hashOf(own.Tool) {
			t.Error("the hash of a tool without an API is not that of its entry")
		}
		return rules.Tools["crm.close"].EntryHash()
	}
	approved := hashAfter(func(*APIServer) {})
	for field, change := range map[string]func(*APIServer){
		"url":                   func(s *APIServer) { s.URL += "/v2" },
		"credential":            func(s *APIServer) { s.Credential = "admin" },
		"credential_per_tenant": func(s *APIServer) { s.CredentialPerTenant = true },
		"auth":                  func(s *APIServer) { s.Auth = APIAuthBasic },
		"auth_header":           func(s *APIServer) { s.AuthHeader = "X-Admin" },
	} {
		if hashAfter(change) == approved {
			t.Errorf("an approval outlasts a change of %s", field)
		}
	}
	if hashAfter(func(s *APIServer) { s.OwnerTeam, s.Defaults = "sales", new(ToolDefaults) }) != approved {
		t.Error("the hash depends on fields that the tool does not take")
	}
}

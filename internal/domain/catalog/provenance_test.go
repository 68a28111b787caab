package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

func namesCatalog(t *testing.T) *catalog.Catalog {
	person, workload := api.Subject{Issuer: "people", ID: "p"}, api.Subject{Issuer: "cluster", ID: "w"}
	relays := []string{"assert:user"}
	c := catalog.New()
	for _, key := range []*events.KeyCreated{
		{KeyID: "nameless"},
		{KeyID: "stated", Grant: api.Grant{User: "ann", Agent: "bot", Customer: "c"}},
		{KeyID: "backend", Grant: api.Grant{Scopes: relays}},
		{KeyID: "person", Grant: api.Grant{User: "ann"}, Identity: api.Identity{Person: person}},
		{KeyID: "account", Grant: api.Grant{ServiceAccount: "sa"}, Identity: api.Identity{Workload: workload}},
		{KeyID: "verified backend", Grant: api.Grant{Agent: "bot", Scopes: relays}, Identity: api.Identity{Workload: workload}},
		{KeyID: "both", Grant: api.Grant{User: "ann", Agent: "bot"}, Identity: api.Identity{Person: person, Workload: workload}},
		{KeyID: "both's child", Grant: api.Grant{User: "ann", Agent: "sub"}, Delegation: api.Delegation{ParentKeyID: "both"}},
		{KeyID: "person's child", Grant: api.Grant{User: "ann", Agent: "sub"}, Delegation: api.Delegation{ParentKeyID: "person"}},
	} {
		key.Revision = nextRevision(c, "")
		fold(t, c, key)
	}
	return c
}

var namesEverything = &api.Intent{Tool: "t", User: "eve", Customer: "x", Agent: api.Agent{ID: "other"}}

func TestACallSaysHowEachNameIsKnown(t *testing.T) {
	c := namesCatalog(t)
	for keyID, want := range map[string]string{ // the user, the agent, the service account and the customer
		"nameless":         "asserted asserted  asserted",
		"stated":           "stated stated  stated",
		"backend":          "relayed relayed  relayed",
		"person":           "verified/people/p asserted  asserted",
		"account":          "asserted asserted verified/cluster/w asserted",
		"verified backend": "relayed verified/cluster/w  relayed",
		"both":             "verified/people/p verified/cluster/w  asserted",
		"both's child":     "verified/people/p verified/cluster/w  asserted",
		"person's child":   "verified/people/p asserted  asserted",
	} {
		call := c.Call(c.Key(keyID), namesEverything, events.Metering{})
		known := call.Provenance()
		var got []string
		for _, source := range []api.Source{known.User, known.Agent, known.ServiceAccount, known.Customer} {
			got = append(got, strings.TrimSuffix(fmt.Sprint(source.How, "/", source.Issuer, "/", source.Subject), "//"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", keyID, got, want)
		}
		if c.ProvenanceOf(nil, call) != known {
			t.Errorf("%s: the record does not stand without its key", keyID)
		}
		call.Asserted, call.Relayed = events.Asserted{}, events.Relayed{}
		if earlier := c.ProvenanceOf(c.Key(keyID), call); earlier != known {
			t.Errorf("%s: an earlier release's record without marks reads as %+v", keyID, earlier)
		}
	}
}

func TestTheRecordsOfAStaticKeyHaveNoIdentity(t *testing.T) {
	c := namesCatalog(t)
	key := c.Key("stated")
	encoded, err := json.Marshal([]any{c.Call(key, namesEverything, events.Metering{}), key.Actor()})
	if text := string(encoded); err != nil || strings.Contains(text, "identity") || strings.Contains(text, "relayed") {
		t.Errorf("got %s, %v", text, err)
	}
}

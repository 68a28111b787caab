package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheStandardLibraryVerifiesWebhooksUnderEveryFormOfSecret(t *testing.T) {
	t.Parallel()
	type delivery struct {
		Secret  string            `json:"secret"`
		Format  string            `json:"format,omitempty"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	forms := map[string]delivery{
		"prefixed": {Secret: "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="},
		"bare":     {Secret: "c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="},
		"unpadded": {Secret: "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw"},
		"hex":      {Secret: "00112233445566778899aabbccddeeff"},
		"phrase":   {Secret: "not-base64 at all", Format: "raw"},
	}
	received := make(chan delivery, 2*len(forms))
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got := forms[r.URL.Path[1:]]
		got.Body, got.Headers = string(must(io.ReadAll(r.Body))), map[string]string{}
		for name := range r.Header {
			got.Headers[name] = r.Header.Get(name)
		}
		received <- got
	}))
	defer receiver.Close()
	env, webhooks := []string{noEngine}, "webhooks:\n"
	for name, form := range forms {
		env = append(env, "REMIT_SECRET_"+strings.ToUpper(name)+"="+form.Secret)
		webhooks += fmt.Sprintf("  - {url: '%s/%s', credential: %[2]s, events: [freeze.set]}\n", receiver.URL, name)
	}
	o := startOffice(t, env...)
	o.apply(basePolicy + webhooks)
	o.cli("freeze", "--tool", "quiet", "--reason", "r")
	testbed.Eventually(t, "each is delivered", func() bool { return len(received) >= len(forms) })
	for range forms {
		contains(t, o.run("node", "e2e/testdata/webhook.js", string(must(json.Marshal(<-received)))), "remit.freeze.set.v1")
	}
}

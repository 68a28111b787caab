package identity_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

var untrustedIssuer = regexp.MustCompile(`its authorization server is "([^"]+)"`)

// TestConformanceAsAnOAuthClient runs the suite's authorization scenarios for clients. For each, the test does what an
// operator would: it adds the server, trusts the issuer that Remit asks about, connects, and reviews the server.
func TestConformanceAsAnOAuthClient(t *testing.T) {
	testbed.OnlyWithAll(t, "runs the MCP conformance suite")
	t.Parallel()
	f := startConnections(t, "REMIT_SECRET_REGISTERED=pre-registered-client:pre-registered-secret")
	f.company.SetAccount("olga", testkit.Account{Email: "olga@example.com"})
	operator := f.As(f.CreateKey(api.Grant{User: "olga@example.com", Scopes: []string{"admin:policy"}}))
	browser := testkit.NewBrowser("").HTTP

	var oneAtATime sync.Mutex
	driver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		fields := fmt.Sprintf("url: %q", r.FormValue("server"))
		if r.FormValue("scenario") == "auth/pre-registration" {
			fields += ", credential: registered"
		}
		if err := f.connectAndReview(operator, browser, fields); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}))
	defer driver.Close()

	testdata := testbed.Path("e2e/identity/testdata/")
	suite := exec.Command("node", "--import", testdata+"/listen-on-loopback.mjs", testbed.Path("e2e/node_modules/.bin/conformance"),
		"client", "--suite", "auth", "--timeout", "300000", "--expected-failures", testdata+"/conformance-client.yaml",
		"--command", "node "+testdata+"/conformance-client.mjs "+driver.URL)
	suite.Dir = t.TempDir()
	suite.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + suite.Dir}
	output, err := suite.CombinedOutput()
	t.Log(string(output))
	testbed.Check(t, err)
}

func (f *connectionsFixture) connectAndReview(operator *client.Client, browser *http.Client, fields string) error {
	ctx := f.T.Context()
	begin := func() (next, page string) {
		f.Apply(f.policy + "  - {server_id: suite, owner_team: it, auth: oauth_user, " + fields + "}")
		return f.company.ConsentToConnect(browser, testbed.Must(operator.ConnectionLinks(ctx)).Items[0].URL, "olga")
	}
	next, page := begin()
	if issuer := untrustedIssuer.FindStringSubmatch(page); issuer != nil {
		fields += fmt.Sprintf(", oauth_issuer: %q", issuer[1])
		next, page = begin()
	}
	if next == "" {
		return errors.New(page)
	}
	response, err := browser.Get(next)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(string(testbed.Must(io.ReadAll(response.Body))))
	}
	_, err = operator.ReviewMCPServer(ctx, "suite", "")
	return err
}

package tokenexchange

import (
	"fmt"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/testbed"
)

// written returns the status, the Retry-After header and the body with which an error is answered.
func written(err error) string {
	recorder := httptest.NewRecorder()
	refusalOf(err).write(recorder)
	return fmt.Sprintf("%d %s %s", recorder.Code, recorder.Header().Get("Retry-After"), recorder.Body)
}

func TestAFormThatIsWrongIsToldWhy(t *testing.T) {
	const valid = "grant_type=" + api.GrantTokenExchange + "&subject_token=a&subject_token_type=" + api.TokenTypeIDToken
	for form, want := range map[string]string{
		"":                                      `"invalid_request","error_description":"grant_type is required`,
		"grant_type=password":                   `"unsupported_grant_type"`,
		strings.Replace(valid, "=a&", "=+&", 1): "subject_token is missing or empty",
		strings.Replace(valid, "id_token", "saml2", 1): "subject_token_type must be one of",
		valid + "&scope=tool:search":                   `"invalid_scope"`,
		valid + "&requested_token_type=refresh":        "requested_token_type can only be",
		valid + "&actor_token=b":                       "actor_token_type must be one of",
		valid + "&actor_token=":                        "actor_token is missing or empty",
		valid + "&actor_token_type=x":                  "actor_token is missing or empty",
	} {
		_, err := readRequest(testbed.Must(url.ParseQuery(form)))
		if err == nil || !strings.HasPrefix(written(err), "400") || !strings.Contains(written(err), want) {
			t.Errorf("%s: got %v; want %s", form, err, want)
		}
	}
}

func TestOnlyWhatMayPassIsToBeRetried(t *testing.T) {
	for err, want := range map[error]string{
		api.CodeUnavailable.Problemf("later"):  `503 1 {"error":"temporarily_unavailable","error_description":"later"}`,
		api.CodeOverloaded.Problemf("later"):   `429 1 {"error":"temporarily_unavailable","error_description":"later"}`,
		refusef(issuerDown, "later"):           `503 1 {"error":"temporarily_unavailable","error_description":"later"}`,
		api.CodeUnauthorized.Problemf("never"): `400  {"error":"invalid_request","error_description":"never"}`,
		refusef(expired, "\"é\\\n\xff"):        `400  {"error":"invalid_request","error_description":"'????"}`,
	} {
		if got := written(err); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestOneIdentityOrTenantCannotUseUpAnothersExchanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		admitted := func(tenant, workload string, tries int, answered bool) (count int) {
			who := &identity.Entitlement{Grant: api.Grant{Tenant: tenant}, Identity: api.Identity{Workload: api.Subject{ID: workload}}}
			for range tries {
				release, err := l.admit(who)
				if err == nil {
					count++
				}
				if err == nil && answered {
					release()
				}
			}
			return count
		}
		got := []int{admitted("acme", "loop", 2*exchangeBurst, true), admitted("acme", "calm", 1, true)}
		time.Sleep(time.Second)
		got = append(got, admitted("acme", "loop", exchangeBurst, true))
		got = append(got, admitted("acme", "many", 2*maxIssuing, false), admitted("globex", "one", 1, true))
		if want := []int{exchangeBurst, 1, exchangesPerSecond, maxIssuing, 1}; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%v were admitted, not %v", got, want)
		}
	})
}

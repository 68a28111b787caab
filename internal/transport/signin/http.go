package signin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// maxAnswerBytes limits what is read from the provider.
	//remit:limit Identity | bytes | An answer of the provider at which people sign in
	maxAnswerBytes = 1 << 20
	maxRedirects   = 5
)

var httpClient = &http.Client{Transport: transport{}, CheckRedirect: checkRedirect, Timeout: Timeout}

// checkRedirect follows a redirect only for the provider's public documents. Other requests carry a credential.
func checkRedirect(_ *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if first.Method != http.MethodGet || first.Header.Get("Authorization") != "" || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// statusError is the status of a GET that failed. The library would report it only as text, with the whole body.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

// transport limits the size of answers, and turns a GET that fails into a statusError.
type transport struct{}

func (transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := outbound.Client.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodGet && response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	return response, nil
}

// refusals are the token endpoint's errors that are about the person. Others, such as invalid_client, are about Remit's
// settings or the provider's health, and must not end anybody's sign-in.
var refusals = []string{"invalid_grant", "access_denied", "interaction_required", "login_required", "consent_required"}

// ErrClientRefused means that the provider does not know Remit by the id and the secret in its settings.
var ErrClientRefused = api.CodeUnavailable.Problemf(
	"the identity provider refuses Remit's own client (invalid_client); an operator must check oidc_client_id and oidc_client_secret")

// problemOf says what a failure of the token endpoint or of UserInfo means.
func problemOf(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		switch {
		case answer.ErrorCode == "" || answer.Response.StatusCode >= http.StatusInternalServerError:
			return unavailable(statusError(answer.Response.StatusCode).Error())
		case slices.Contains(refusals, answer.ErrorCode):
			return refused(describe(answer.ErrorCode, answer.ErrorDescription))
		case answer.ErrorCode == "invalid_client":
			return ErrClientRefused
		default:
			return unavailable(describe(answer.ErrorCode, answer.ErrorDescription))
		}
	}
	if status, _ := errors.AsType[statusError](err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return refused("its UserInfo answers with " + status.Error())
	}
	return unavailable(err.Error())
}

// IsGone reports whether an error means that the provider no longer vouches for the person, and not that it is down.
func IsGone(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == api.CodeUnauthorized
}

func describe(code, description string) string {
	if description == "" {
		return code
	}
	return code + ": " + description
}

func refused(cause string) error {
	return api.CodeUnauthorized.Problemf("the identity provider did not sign you in: %.300s", cause)
}

func unavailable(cause string) error {
	return api.CodeUnavailable.Problemf("the identity provider does not answer as it should: %.300s", cause)
}

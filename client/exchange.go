package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// NewWithToken returns a client that exchanges a workload's token for a short-lived secret when it first needs one.
//
// The client renews the secret in the last third of its life, and once if Remit refuses it. Calls that race share one
// exchange. If a renewal fails, calls go on with the old secret while that is valid, and then fail with [ErrNoSecret]. The
// key's id stays the same, so retries and open approvals survive a renewal.
func NewWithToken(address string, token TokenSource) *Client {
	c := New(address, "")
	c.token = token
	c.renewing = newRenewingSecret(func(ctx context.Context, _ string) (Lease, error) { return c.exchange(ctx, token, nil) })
	return c
}

// ActingFor returns a client whose calls are made in the name of the person whose token this is. It can do only what both
// the person and the workload may. Keep it for as long as the person's session lasts, because it has a secret of its own.
// It fails unless c comes from [NewWithToken].
func (c *Client) ActingFor(person TokenSource) (*Client, error) {
	if c.token == nil {
		return nil, errors.New("only a client with a workload's token can act for a person")
	}
	acting := new(*c)
	acting.renewing = newRenewingSecret(func(ctx context.Context, _ string) (Lease, error) {
		return acting.exchange(ctx, person, c.token)
	})
	return acting, nil
}

// exchange asks for a secret as RFC 8693 describes. The actor may be nil.
func (c *Client) exchange(ctx context.Context, subject, actor TokenSource) (Lease, error) {
	form := url.Values{"grant_type": {api.GrantTokenExchange}}
	err := addToken(ctx, form, "subject_token", subject)
	if err == nil && actor != nil {
		err = addToken(ctx, form, "actor_token", actor)
	}
	if err != nil {
		return Lease{}, err
	}
	sent, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/oauth/token", strings.NewReader(form.Encode())) //nolint:gosec // the caller's own Remit
	if err != nil {
		return Lease{}, err
	}
	sent.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.HTTP.Do(sent) //nolint:gosec // the caller's own Remit
	if err != nil {
		return Lease{}, describeUnreachable(sent, err)
	}
	defer response.Body.Close()
	return readLease(response, form)
}

func addToken(ctx context.Context, form url.Values, name string, source TokenSource) error {
	token, err := source(ctx)
	if err != nil {
		return err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return errors.New("the token is empty")
	}
	form.Set(name, token)
	form.Set(name+"_type", api.TokenTypeJWT)
	return nil
}

// readLease reads the answer to an exchange. A refusal is an *api.Problem, whose text never has the tokens of the form.
func readLease(response *http.Response, form url.Values) (Lease, error) {
	var answer struct {
		Secret      string `json:"access_token"`
		Seconds     int32  `json:"expires_in"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
		// Detail is set in place of the last two if the gateway answered with a problem.
		Detail string `json:"detail"`
	}
	err := json.UnmarshalRead(io.LimitReader(response.Body, maxTokenBytes), &answer)
	if err == nil && response.StatusCode == http.StatusOK && answer.Secret != "" && answer.Seconds > 0 {
		return Lease{Secret: answer.Secret, Lifetime: time.Duration(answer.Seconds) * time.Second}, nil
	}
	cause := cmp.Or(answer.Description, answer.Error, answer.Detail)
	for _, name := range []string{"subject_token", "actor_token"} {
		if token := form.Get(name); token != "" {
			cause = strings.ReplaceAll(cause, token, "[token]")
		}
	}
	switch {
	case err != nil || cause == "":
		return Lease{}, fmt.Errorf("%s answered %s, and not as Remit does", response.Request.URL.Host, response.Status)
	case response.StatusCode == http.StatusTooManyRequests:
		return Lease{}, api.CodeOverloaded.Problemf("%s", cause)
	case response.StatusCode >= http.StatusInternalServerError:
		return Lease{}, api.CodeUnavailable.Problemf("%s", cause)
	default:
		return Lease{}, api.CodeUnauthorized.Problemf("Remit refused the token: %s", cause)
	}
}

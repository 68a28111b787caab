package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// maxTokenBytes limits a token file, and an answer that holds a token.
const maxTokenBytes = 64 << 10

// TokenSource returns a current JWT from an identity provider. It is called for every exchange, and must be safe for
// concurrent use. Its error is passed on to callers, so it must not quote the token.
type TokenSource func(context.Context) (string, error)

// ErrNoCredentials means that the environment names neither a key nor a token.
var ErrNoCredentials = errors.New("none of REMIT_KEY, REMIT_TOKEN_FILE and REMIT_GITHUB_AUDIENCE is set")

// FromEnvironment returns a client for the Remit at REMIT_URL, by default http://127.0.0.1:7420. It uses the first of
// these variables that is set, and otherwise returns [ErrNoCredentials]:
//
//   - REMIT_KEY, a key's secret
//   - REMIT_TOKEN_FILE, as in [TokenFile]
//   - REMIT_GITHUB_AUDIENCE, as in [GitHubActionsToken]
//
// An empty variable is an error: a script that failed to get one key must not go on with another.
func FromEnvironment() (*Client, error) {
	address := cmp.Or(os.Getenv("REMIT_URL"), "http://127.0.0.1:7420")
	for _, name := range []string{"REMIT_KEY", "REMIT_TOKEN_FILE", "REMIT_GITHUB_AUDIENCE"} {
		value, isSet := os.LookupEnv(name)
		switch {
		case !isSet:
		case strings.TrimSpace(value) == "":
			return nil, fmt.Errorf("%s is empty; give it a value, or unset it", name)
		case name == "REMIT_KEY":
			return New(address, value), nil
		case name == "REMIT_TOKEN_FILE":
			return NewWithToken(address, TokenFile(value)), nil
		default:
			return NewWithToken(address, GitHubActionsToken(value)), nil
		}
	}
	return nil, ErrNoCredentials
}

// TokenFile reads a token from a file each time, because Kubernetes and SPIFFE replace the token before it expires.
func TokenFile(path string) TokenSource {
	return func(context.Context) (string, error) {
		file, err := os.Open(path)
		if err != nil && strings.HasPrefix(path, "eyJ") { // Every JWT starts so.
			return "", api.CodeUnauthorized.Problemf("the token file must be given as a path, and not as the token itself")
		}
		if err != nil {
			return "", api.CodeUnauthorized.Problemf("the token file cannot be read: %v", err)
		}
		defer file.Close()
		token, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
		switch {
		case err != nil:
			return "", api.CodeUnauthorized.Problemf("the token file cannot be read: %v", err)
		case len(token) > maxTokenBytes:
			return "", api.CodeUnauthorized.Problemf("the token file %s is over %d bytes long", path, maxTokenBytes)
		case strings.TrimSpace(string(token)) == "":
			// This is no Problem, so that it is retried: some programs empty the file before they write the next token.
			return "", fmt.Errorf("the token file %s is empty", path)
		}
		return strings.TrimPrefix(string(token), "\uFEFF"), nil
	}
}

// GitHubActionsToken asks GitHub Actions for the job's token, with this audience. The job needs the permission
// id-token: write.
func GitHubActionsToken(audience string) TokenSource {
	github := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context) (string, error) {
		address, bearer := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
		if address == "" || bearer == "" {
			return "", api.CodeUnauthorized.Problemf("GitHub Actions offers no token here; give the job the permission id-token: write")
		}
		sent, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody) //nolint:gosec // the address is the runner's
		if err != nil {
			return "", err
		}
		sent.URL.RawQuery = strings.TrimPrefix(sent.URL.RawQuery+"&audience="+url.QueryEscape(audience), "&")
		sent.Header.Set("Authorization", "Bearer "+bearer)
		response, err := github.Do(sent) //nolint:gosec // the address is the runner's
		if err != nil {
			return "", fmt.Errorf("cannot reach GitHub Actions: %w", errors.Unwrap(err))
		}
		defer response.Body.Close()
		var answer struct {
			Value string `json:"value"`
		}
		if json.UnmarshalRead(io.LimitReader(response.Body, maxTokenBytes), &answer) != nil || answer.Value == "" {
			return "", fmt.Errorf("GitHub Actions answered %s, and gave no token", response.Status)
		}
		return answer.Value, nil
	}
}

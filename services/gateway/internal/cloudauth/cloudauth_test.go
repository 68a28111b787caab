package cloudauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// These tests replace the clouds' chains, which would look for a metadata service.
func withFetch(fetch func(context.Context, audience) (*credentials, error)) *Identities {
	return &Identities{fetch: fetch, now: time.Now, sources: map[audience]*source{}}
}

var gemini = &policy.Model{Cloud: policy.Vertex}

func TestCredentialsAreFetchedOnceRenewedEarlyAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches int
		var outage error
		all := withFetch(func(context.Context, audience) (*credentials, error) {
			fetches++
			time.Sleep(time.Second)
			return &credentials{token: fmt.Sprint("token-", fetches), expires: time.Now().Add(time.Hour)}, outage
		})
		check := func(what, want string, wantWait time.Duration, wantFetches int) {
			t.Helper()
			start := time.Now()
			got, err := all.Authorize(&http.Request{Header: http.Header{}}, nil, gemini)
			waited := time.Since(start)
			time.Sleep(time.Second) // a renewal in the background ends
			synctest.Wait()
			if err != nil {
				got = err.Error()
			}
			if got != want || waited != wantWait || fetches != wantFetches {
				t.Errorf("%s: got %q after %s and %d fetches; want %q, %s, %d", what, got, waited, fetches, want, wantWait, wantFetches)
			}
		}
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { _ = all.Check(t.Context(), gemini) })
		}
		callers.Wait()
		check("after many callers at once", "token-1", 0, 1)
		time.Sleep(maxFetchInterval)
		check("when a renewal is due", "token-1", 0, 2)
		all.Refused(gemini)
		check("just after a refusal", "token-2", 0, 2)
		time.Sleep(minFetchInterval)
		check("a little after a refusal", "token-2", 0, 3)

		outage = errors.New("dial tcp: canary")
		time.Sleep(30 * time.Minute)
		check("in an outage", "token-3", 0, 4)
		time.Sleep(30 * time.Minute)
		const failure = "Remit has no credentials for the cloud vertex: its token service cannot be reached"
		check("once they have expired", failure, time.Second, 5)
		check("right after a failure", failure, 0, 5)
		outage = nil
		check("after the outage", "token-6", time.Second, 6)
	})
}

func TestALibraryThatHangsDoesNotHoldACallForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		all := withFetch(func(context.Context, audience) (*credentials, error) {
			<-release
			return new(credentials), nil
		})
		if err := all.Check(t.Context(), gemini); !strings.HasSuffix(fmt.Sprint(err), causeTimeout) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFailureNamesItsCauseAndQuotesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"failed to refresh cached credentials, no EC2 IMDS role found, dial tcp: i/o timeout":    "none were found",
		"google: could not find default credentials. See canary":                                 "none were found",
		"DefaultAzureCredential: failed to acquire a token.\nAttempted credentials:\n\tcanary":   "none were found",
		`RESPONSE 401: {"error":"x","error_description":"AADSTS700213: no match for canary"}`:    "refused with AADSTS700213",
		`oauth2: cannot fetch token: 400 Bad Request {"error":"invalid_grant","token":"canary"}`: "refused with invalid_grant",
		"StatusCode: 403, api error AccessDenied: canary":                                        "refused with AccessDenied",
		"oauth2: cannot fetch token: 503 canary":                                                 "answered with an error",
		"open /canary: no such file or directory":                                                "is missing",
		`parse failed of process output: {"SecretAccessKey":"canary"`:                            "malformed",
	} {
		all := withFetch(func(context.Context, audience) (*credentials, error) { return nil, errors.New(text) })
		if got := fmt.Sprint(all.Check(t.Context(), gemini)); !strings.Contains(got, want) || strings.Contains(got, "canary") {
			t.Errorf("%s: got %q; want %q", text, got, want)
		}
	}
}

func TestTheAddressChoosesWhatARequestIsAuthorizedFor(t *testing.T) {
	all := withFetch(func(_ context.Context, wanted audience) (*credentials, error) {
		return &credentials{token: wanted.scope, keys: aws.Credentials{AccessKeyID: "id", SecretAccessKey: "secret"}}, nil
	})
	for _, test := range []struct {
		cloud         policy.Cloud
		api           policy.ModelAPI
		address, want string
	}{
		{policy.Bedrock, policy.Anthropic, "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic", "/eu-west-1/bedrock/"},
		{policy.Bedrock, policy.OpenAI, "https://bedrock-mantle.us-east-2.api.aws/openai/v1", "/us-east-2/bedrock-mantle/"},
		{policy.Bedrock, policy.Anthropic, "https://bedrock-runtime-fips.us-gov-west-1.amazonaws.com", "/us-gov-west-1/bedrock/"},
		{policy.Bedrock, policy.Anthropic, "https://vpce-1-a.bedrock-runtime.us-west-2.vpce.amazonaws.com", "/us-west-2/bedrock/"},
		{policy.Azure, policy.OpenAI, "https://x.openai.azure.com/openai/v1", "Bearer https://cognitiveservices.azure.com/.default"},
		{policy.Azure, policy.OpenAI, "https://x.openai.azure.us/openai/v1", "Bearer https://cognitiveservices.azure.us/.default"},
		{policy.Azure, policy.OpenAI, "https://x.services.ai.azure.com/api/projects/p/openai/v1", "Bearer https://ai.azure.com/.default"},
		{policy.Azure, policy.Anthropic, "https://x.services.ai.azure.com/anthropic", "Bearer https://ai.azure.com/.default"},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, test.address, nil) // it is never sent
		_, err := all.Authorize(request, nil, &policy.Model{Cloud: test.cloud, API: test.api, BaseURL: test.address})
		if got := request.Header.Get("Authorization"); err != nil || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, %v; want %q", test.address, got, err, test.want)
		}
	}
}

// Package cloudauth authenticates requests to Amazon Bedrock, Google Vertex AI and Azure with the identity of the machine.
// The model proxy and `remit doctor` are its callers. No cloud's library runs until a model of that cloud is asked for.
//
//	cloudauth.go  which credentials a model needs, and putting them on a request
//	chains.go     getting credentials from each cloud's official library
//	source.go     caching and renewing them
//	failure.go    saying why there are none, without quoting a secret
package cloudauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Identities holds the machine's credentials at each cloud. It is safe for concurrent use.
type Identities struct {
	fetch func(context.Context, audience) (*credentials, error)
	now   func() time.Time

	mu      sync.Mutex
	sources map[audience]*source
}

// audience is what one set of credentials is for.
type audience struct {
	cloud policy.Cloud
	// region is that of Bedrock, and scope the OAuth scope at the other clouds.
	region, scope string
}

// credentials are AWS keys or a bearer token.
type credentials struct {
	keys  aws.Credentials
	token string
	// expires is zero if they do not.
	expires time.Time
}

// New returns identities that come from the clouds' default credential chains.
func New() *Identities {
	return &Identities{fetch: fetchFromChain, now: time.Now, sources: map[audience]*source{}}
}

// Check returns nil if there are credentials for a model's cloud, and fetches them if need be. Its error is a *Failure.
func (all *Identities) Check(ctx context.Context, model *policy.Model) error {
	_, err := all.sourceOf(model).get(ctx)
	return err
}

// Authorize signs a request to a model, or adds a token. The request must not change afterwards. It returns the secret
// that the request now carries, for the caller to redact from the response.
func (all *Identities) Authorize(request *http.Request, body []byte, model *policy.Model) (secret string, err error) {
	current, err := all.sourceOf(model).get(request.Context())
	if err != nil {
		return "", err
	}
	if model.Cloud != policy.Bedrock {
		request.Header.Set("Authorization", "Bearer "+current.token)
		return current.token, nil
	}
	region, isMantle := model.BedrockEndpoint()
	service := "bedrock"
	if isMantle {
		service = "bedrock-mantle"
	}
	hash := sha256.Sum256(body)
	err = signer.NewSigner().SignHTTP(request.Context(), current.keys, request, hex.EncodeToString(hash[:]), service, region, all.now())
	return current.keys.SessionToken, err
}

// Refused tells that a cloud has refused the credentials for a model. They are fetched again soon, in case they have
// been revoked and replaced.
func (all *Identities) Refused(model *policy.Model) { all.sourceOf(model).renewSoon() }

func (all *Identities) sourceOf(model *policy.Model) *source {
	wanted := audienceOf(model)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.sources[wanted] == nil {
		all.sources[wanted] = &source{fetch: all.fetch, now: all.now, audience: wanted}
	}
	return all.sources[wanted]
}

func audienceOf(model *policy.Model) audience {
	switch model.Cloud {
	case policy.Bedrock:
		region, _ := model.BedrockEndpoint()
		return audience{cloud: model.Cloud, region: region}
	case policy.Vertex:
		return audience{cloud: model.Cloud, scope: "https://www.googleapis.com/auth/cloud-platform"}
	default:
		return audience{cloud: model.Cloud, scope: azureScope(model)}
	}
}

// azureScope returns Foundry's scope for Claude and for a project's endpoint, and otherwise that of Azure OpenAI in the
// model's national cloud.
func azureScope(model *policy.Model) string {
	address := model.Address()
	domain := "azure.com"
	for _, national := range []string{"azure.us", "azure.cn"} {
		if strings.HasSuffix(strings.ToLower(address.Hostname()), "."+national) {
			domain = national
		}
	}
	if model.API == policy.Anthropic || strings.HasPrefix(address.Path, "/api/projects/") {
		return "https://ai." + domain + "/.default"
	}
	return "https://cognitiveservices." + domain + "/.default"
}

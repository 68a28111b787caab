package cloudauth

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azurepolicy "github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// tokenClient follows no redirect, which would carry an assertion elsewhere. It is not outbound.Client, because a chain
// must be able to reach the metadata service. Its addresses come from the machine's environment, never from the policy.
var tokenClient = &http.Client{
	Timeout:       fetchTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// fetchFromChain builds the chain anew each time, so that it reads the files that it is configured by again.
func fetchFromChain(ctx context.Context, wanted audience) (*credentials, error) {
	switch wanted.cloud {
	case policy.Bedrock:
		return fetchFromAWS(ctx, wanted.region)
	case policy.Vertex:
		return fetchFromGoogle(ctx, wanted.scope)
	default:
		return fetchFromAzure(ctx, wanted.scope)
	}
}

// fetchFromAWS uses the model's region for STS, unless the environment names another.
func fetchFromAWS(ctx context.Context, region string) (*credentials, error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region))
	if err != nil {
		return nil, err
	}
	keys, err := loaded.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	if !keys.CanExpire {
		return &credentials{keys: keys}, nil
	}
	return &credentials{keys: keys, expires: keys.Expires}, nil
}

func fetchFromGoogle(ctx context.Context, scope string) (*credentials, error) {
	tokens, err := google.DefaultTokenSource(context.WithValue(ctx, oauth2.HTTPClient, tokenClient), scope)
	if err != nil {
		return nil, err
	}
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	return &credentials{token: token.AccessToken, expires: token.Expiry}, nil
}

// fetchFromAzure does without instance discovery. That asks the public cloud whether it knows AZURE_AUTHORITY_HOST, which
// is the operator's own setting, and fails where only a private or national cloud can be reached.
func fetchFromAzure(ctx context.Context, scope string) (*credentials, error) {
	chain, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions:            azcore.ClientOptions{Transport: tokenClient},
		DisableInstanceDiscovery: true,
	})
	if err != nil {
		return nil, err
	}
	token, err := chain.GetToken(ctx, azurepolicy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return nil, err
	}
	return &credentials{token: token.Token, expires: token.ExpiresOn}, nil
}

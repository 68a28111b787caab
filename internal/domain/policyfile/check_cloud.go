package policyfile

import (
	"regexp"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

var regionName = regexp.MustCompile(`^[a-z]{2,8}(-[a-z]{2,16}){1,2}-[0-9]{1,2}$`)

// exampleAddresses gives a base_url of each cloud for error messages.
var exampleAddresses = map[policy.Cloud]string{
	policy.Bedrock: "https://bedrock-runtime.REGION.amazonaws.com/anthropic",
	policy.Vertex:  "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global",
	policy.Azure:   "https://NAME.openai.azure.com/openai/v1",
}

func (c *checker) checkCloud(at fieldPath, model *policy.Model) {
	if model.Region != "" && model.Cloud != policy.Bedrock {
		c.addf(at.field("region"), "is only for cloud: bedrock; elsewhere the base_url chooses the region")
	}
	if model.Cloud == "" {
		return
	}
	if model.Credential != "" || model.CredentialPerTenant || model.KeyHeader != "" {
		c.addf(at.field("cloud"), "takes the place of credential, credential_per_tenant and key_header; remove it or them")
	}
	region, _ := model.BedrockEndpoint()
	location, rest := model.VertexLocation()
	switch {
	case model.BaseURL == "":
		c.addf(at.field("base_url"), "is required with cloud: %s, such as %s", model.Cloud, exampleAddresses[model.Cloud])
	case !policy.IsSecureURL(model.BaseURL):
		c.addf(at.field("base_url"), "must start with https://, because the machine's identity is sent there")
	case model.Cloud == policy.Bedrock && !regionName.MatchString(region):
		c.addf(at.field("region"), "must be an AWS region such as us-east-1, unless the host of base_url has one")
	case model.Cloud == policy.Bedrock && model.API == policy.OpenAI && model.Address().Path == "":
		c.addf(at.field("base_url"), "needs its path with api: openai, which is usually /openai/v1")
	case model.Cloud == policy.Vertex && (location == "" || (rest != "" && model.API == policy.Anthropic)):
		c.addf(at.field("base_url"), "must end in a project and a location, as in %s", exampleAddresses[model.Cloud])
	}
}

package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

const (
	onBedrock = "cloud: bedrock, base_url: 'https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic', "
	onVertex  = "cloud: vertex, base_url: 'https://aiplatform.googleapis.com/v1/projects/p/locations/global', "
	sonnet    = "catalog: anthropic/claude-sonnet-4-6"
)

func TestTheTableGivesACloudsNameAndPriceForAModel(t *testing.T) {
	for fields, want := range map[string]string{
		onBedrock + sonnet + ", upstream_model: global.anthropic.claude-sonnet-4-6":       "global.anthropic.claude-sonnet-4-6 3 15",
		onBedrock + sonnet + ", upstream_model: eu.anthropic.claude-sonnet-4-6":           "eu.anthropic.claude-sonnet-4-6 3.3 16.5",
		onBedrock + sonnet + ", upstream_model: eu.x, usd_per_million: {output: 12}":      "eu.x 3.3 12",
		onVertex + "catalog: anthropic/claude-haiku-4-5-20251001":                         "claude-haiku-4-5@20251001 1 5",
		strings.Replace(onVertex, "global", "europe-west1", 1) + sonnet:                   "claude-sonnet-4-6 3.3 16.5",
		strings.Replace(onVertex, "global", "eu", 1) + "catalog: google/gemini-2.5-flash": "google/gemini-2.5-flash 0.3 2.5",
		"cloud: azure, base_url: 'https://x.services.ai.azure.com/anthropic', " + sonnet:  "claude-sonnet-4-6 3 15",
	} {
		model, warnings := readModel(t, fields)
		got := fmt.Sprint(model.UpstreamModel, " ", model.USDPerMillion.Input, " ", *model.USDPerMillion.Output)
		if got != want || strings.Contains(warnings, "without a key") {
			t.Errorf("%s: got %s with %s; want %s", fields, got, warnings, want)
		}
	}
	if listed := pricetable.BuiltIn().Find("anthropic/claude-sonnet-4-6"); fmt.Sprint(*listed.USDPerMillion.Output) != "15" {
		t.Errorf("the table has changed: %+v", listed)
	}
}

func TestAModelAtACloudIsChecked(t *testing.T) {
	const own = ", model_id: m, api: anthropic, usd_per_million: {input: 1}"
	for fields, want := range map[string]string{
		"cloud: azure, " + sonnet:                                            "base_url: is required with cloud: azure",
		onBedrock + sonnet:                                                   "upstream_model: is required with cloud: bedrock",
		onVertex + "credential: c" + own:                                     "cloud: takes the place of credential",
		onVertex + "region: us-east-1" + own:                                 "region: is only for cloud: bedrock",
		"cloud: gcp" + own:                                                   "bedrock",
		"cloud: azure, base_url: 'http://x.openai.azure.com'" + own:          "must start with https://",
		"cloud: bedrock, base_url: 'https://llm.example/anthropic'" + own:    "region: must be an AWS region",
		"cloud: vertex, base_url: 'https://aiplatform.googleapis.com'" + own: "must end in a project and a location",
	} {
		var got string
		for _, finding := range errorsIn(withModel(fields)) {
			got += finding.Path + ": " + finding.Message + "\n"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q; want %q", fields, got, want)
		}
	}
}

func TestTheMachinesIdentityIsBoundToAWholeAddressAndServesOnlyListedModels(t *testing.T) {
	file, _ := Read([]byte(withModel(onVertex + sonnet)))
	if got := fmt.Sprint(file.Document.Bindings()); got != "[cloud:vertex sent_to https://aiplatform.googleapis.com/v1/projects/p/locations/global]" {
		t.Errorf("got the bindings %s", got)
	}
	if unlisted := pricetable.BuiltIn().Unlisted(file.Policy, "acme", "claude-opus-5"); unlisted.BaseURL != "" {
		t.Errorf("an observed call of a model with no entry would go to %s", unlisted.BaseURL)
	}
}

func TestACredentialThatIsNamedLikeAFileGetsAWarningOfItsOwn(t *testing.T) {
	file, _ := Read([]byte(withModel("credential: crm-file, " + sonnet)))
	got := fmt.Sprint(file.Warnings(Environment{Current: file.Policy, IsSet: func(string) bool { return false }}))
	if !strings.Contains(got, "give the path of its own file in REMIT_SECRET_CRM_FILE_FILE") {
		t.Errorf("got %s", got)
	}
}

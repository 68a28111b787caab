package codingagent

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// providerKey matches the variables in which the SDKs and agents look for a model provider's key.
var providerKey = regexp.MustCompile(
	`^(ANTHROPIC|CLAUDE_CODE|OPENAI|AZURE_OPENAI|CODEX|OPENCODE|GEMINI|GOOGLE_GENERATIVE_AI|XAI|MISTRAL|DEEPSEEK|` +
		`GROQ|CEREBRAS|OPENROUTER|TOGETHER|FIREWORKS|COHERE|PERPLEXITY|MOONSHOT|AI_GATEWAY)_(\w+_)?(KEY|TOKEN)$` +
		`|^(GOOGLE_API_KEY|AWS_BEARER_TOKEN_BEDROCK)$`)

// githubRequestToken is the variable with which any process of a GitHub Actions job can get the job's token. It is removed
// only if that token is what Remit knows the job by.
const githubRequestToken = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

// minSecretBytes is the length below which a value is not searched for in other variables. It keeps a placeholder, such
// as "none", from removing them.
const minSecretBytes = 12

// environment returns the variables for the command. It removes Remit's settings and the providers' keys from the
// inherited ones, and adds the run's key and Remit's addresses.
func (s *Session) environment(inherited []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range inherited {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	authority := variables["REMIT_TLS_CA"]
	removeSecrets(variables)
	maps.Copy(variables, map[string]string{
		"REMIT_URL":          s.URL,
		"REMIT_KEY":          s.Key,
		"REMIT_RUN_ID":       s.RunID,
		"ANTHROPIC_BASE_URL": s.AnthropicURL(),
		"ANTHROPIC_API_KEY":  s.Key,
		"OPENAI_BASE_URL":    s.OpenAIURL(),
		"OPENAI_API_BASE":    s.OpenAIURL(),
		"OPENAI_API_KEY":     s.Key,
		// The Agents SDK would send its traces, with the key, to OpenAI whatever the base URL is.
		"OPENAI_AGENTS_DISABLE_TRACING": "1",
	})
	if len(s.PrivatePaths) > 0 {
		variables[PrivatePathsVariable] = EncodePaths(s.PrivatePaths)
	}
	if authority != "" {
		for _, name := range []string{"REMIT_TLS_CA", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"} {
			variables[name] = cmp.Or(variables[name], authority)
		}
	}
	if host, local := cmdutil.LoopbackHost(s.URL); local {
		// Unlike Go's HTTP client, those of the agents send even a loopback request to the user's proxy. So Remit's
		// host is exempted, unless every host already is.
		exempt := strings.TrimPrefix(cmp.Or(variables["no_proxy"], variables["NO_PROXY"])+","+host, ",")
		if !strings.HasPrefix(exempt, "*,") {
			variables["no_proxy"] = exempt
			variables["NO_PROXY"] = exempt
		}
	}
	return variables
}

// removeSecrets removes Remit's variables, the providers' keys, and Claude Code's switches to other providers. It also
// removes every variable that contains a copy of one of those secrets, such as an Authorization header.
func removeSecrets(variables map[string]string) {
	secrets := []string{api.SecretPrefix}
	_, usesGitHub := variables["REMIT_GITHUB_AUDIENCE"]
	for name, value := range variables {
		isSecret := strings.HasPrefix(name, "REMIT_SECRET_") || providerKey.MatchString(name) || usesGitHub && name == githubRequestToken
		if secret := strings.TrimSpace(value); isSecret && len(secret) >= minSecretBytes {
			secrets = append(secrets, secret)
		}
	}
	maps.DeleteFunc(variables, func(name, value string) bool {
		return strings.HasPrefix(name, "REMIT_") || providerKey.MatchString(name) || slices.Contains(otherClaudeProviders, name) ||
			slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(value, secret) })
	})
}

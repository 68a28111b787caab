package app

import (
	"log/slog"
	"os"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// getenv reads a variable without the white space that often surrounds a pasted secret.
func getenv(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

// credentialVariables returns the names of the REMIT_SECRET_* variables that have a value. They hold the credentials
// that the policy refers to by name.
func credentialVariables() []string {
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "REMIT_SECRET_") && getenv(name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// adoptProviderKeys uses ANTHROPIC_API_KEY and OPENAI_API_KEY as the credentials anthropic and openai, unless those
// credentials are already set. It skips a key that is not meant for the provider: one that comes with another base URL,
// or one of Remit's own keys.
func adoptProviderKeys() error {
	for _, provider := range []string{"ANTHROPIC", "OPENAI"} {
		credential := policy.SecretVariable(provider, "")
		if _, isSet := os.LookupEnv(credential); isSet {
			continue
		}
		source := provider + "_API_KEY"
		key := getenv(source)
		if key == "" || getenv(provider+"_BASE_URL") != "" || strings.HasPrefix(key, api.SecretPrefix) {
			continue
		}
		if err := os.Setenv(credential, key); err != nil {
			return err
		}
		slog.Info("a provider's key is used as a credential", "credential", strings.ToLower(provider), "from", source)
	}
	return nil
}

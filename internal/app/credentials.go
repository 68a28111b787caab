package app

import (
	"log/slog"
	"os"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// adoptProviderKeys uses ANTHROPIC_API_KEY and OPENAI_API_KEY as the credentials anthropic and openai, unless those
// credentials are already set. It skips a key that is not meant for the provider: one that comes with another base URL,
// or one of Remit's own keys.
func adoptProviderKeys() error {
	for _, provider := range []string{"ANTHROPIC", "OPENAI"} {
		credential := policy.SecretVariable(provider, "")
		if _, isSet := os.LookupEnv(credential); isSet || os.Getenv(credential+"_FILE") != "" {
			continue
		}
		source := provider + "_API_KEY"
		key := strings.TrimSpace(os.Getenv(source))
		if key == "" || strings.TrimSpace(os.Getenv(provider+"_BASE_URL")) != "" || strings.HasPrefix(key, api.SecretPrefix) {
			continue
		}
		if err := os.Setenv(credential, key); err != nil {
			return err
		}
		slog.Info("a provider's key is used as a credential", "credential", strings.ToLower(provider), "from", source)
	}
	return nil
}

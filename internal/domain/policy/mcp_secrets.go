package policy

import (
	"regexp"
	"slices"
)

// secretReference matches ${secret:NAME}, which stands for one of a server's credentials. Its group is the name.
var secretReference = regexp.MustCompile(`\$\{secret:([^{}]*)\}`)

// SecretReference returns the text that stands for a credential in a server's url, headers or command.
func SecretReference(credential string) string { return "${secret:" + credential + "}" }

// SecretsIn returns the names of the credentials that a text refers to.
func SecretsIn(text string) (credentials []string) {
	for _, match := range secretReference.FindAllStringSubmatch(text, -1) {
		credentials = append(credentials, match[1])
	}
	return credentials
}

// FillSecrets replaces each reference in a text by the value of its credential. A value is never searched for further
// references.
func FillSecrets(text string, values map[string]string) string {
	return secretReference.ReplaceAllStringFunc(text, func(reference string) string { return values[SecretsIn(reference)[0]] })
}

// SecretVariablesFor returns the environment variables of all the server's credentials for a tenant.
func (s *MCPServer) SecretVariablesFor(tenant string) (variables []string) {
	for _, credential := range slices.Concat([]string{s.Credential, AddressCredential(s.TokenURL)}, s.Credentials) {
		if credential != "" {
			variables = append(variables, s.VariableOf(credential, tenant))
		}
	}
	return variables
}

// VariableOf returns the environment variable that holds one of the server's credentials for a tenant.
func (s *MCPServer) VariableOf(credential, tenant string) string {
	return secretVariableFor(credential, s.CredentialPerTenant, tenant)
}

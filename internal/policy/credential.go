package policy

import "strings"

// SecretVariable is the environment variable that holds a credential: for one tenant or, given "", for all.
func SecretVariable(credential, tenant string) string {
	if tenant != "" {
		credential += "__" + tenant
	}
	return "REMIT_SECRET_" + strings.ToUpper(strings.ReplaceAll(credential, "-", "_"))
}

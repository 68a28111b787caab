package cmdutil

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/remit-gateway/remit/internal/cli/login"
)

// CredentialPaths lists the files and folders on this machine from which an agent could take the user's own identity: the
// logins, the key file and the token file. Each is listed by its name, and by where its links lead.
func CredentialPaths() []string {
	candidates := []string{login.Folder()}
	for _, file := range []string{os.Getenv("REMIT_KEY_FILE"), os.Getenv("REMIT_TOKEN_FILE")} {
		if file == "" {
			continue
		}
		candidates = append(candidates, file)
		// Kubernetes keeps each version of a secret in a new folder beside the file, behind the link ..data.
		if _, err := os.Lstat(filepath.Join(filepath.Dir(file), "..data")); err == nil { //nolint:gosec // the path is the user's own
			candidates = append(candidates, filepath.Dir(file))
		}
	}
	var paths []string
	for _, candidate := range candidates {
		named, err := filepath.Abs(candidate)
		if candidate == "" || err != nil {
			continue
		}
		paths = append(paths, named) // A login may be made while the agent runs.
		if resolved, err := filepath.EvalSymlinks(named); err == nil {
			paths = append(paths, resolved)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// Protected lists what the sandbox of a stdio MCP server must neither read nor change: Remit's secrets, its settings and
// its program.
func (s *Settings) Protected() sandbox.Protected {
	executable, _ := os.Executable() // if the file is gone, there is nothing to protect
	protected := sandbox.Protected{Private: append(s.PrivatePaths(), s.EnvironmentFiles()...), Code: []string{executable}}
	if s.fileIsNamed {
		protected.Reserved = []string{s.File}
	}
	return protected
}

// PrivatePaths lists the folders and files that hold the process's data and secrets, which agents and sandboxes must
// not read. Each path is absolute, and is listed a second time with its symbolic links resolved if that differs. A path
// inside an earlier one is left out.
func (s *Settings) PrivatePaths() []string {
	var private []string
	add := func(path string) {
		covered := slices.ContainsFunc(private, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
		if !covered {
			private = append(private, path)
		}
	}
	secrets := s.SecretFiles()
	keys := append([]string{s.TLSKey, s.NATSCredentials}, cloudCredentialPaths()...)
	for _, path := range slices.Concat([]string{s.Data, s.Keys, s.RootKeyFile, s.File}, secretFolders(secrets, keys), keys, secrets) {
		absolute, err := filepath.Abs(path)
		if path == "" || err != nil {
			continue
		}
		add(absolute)
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			add(resolved)
		}
	}
	return private
}

// cloudCredentialPaths lists the files and folders that exist, of those in which the clouds' libraries find this
// machine's identity. Whoever reads one could call a model past every limit.
func cloudCredentialPaths() []string {
	var paths []string
	for _, variable := range []string{
		"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"GOOGLE_APPLICATION_CREDENTIALS", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH",
	} {
		paths = append(paths, os.Getenv(variable))
	}
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, filepath.Join(home, ".aws"), filepath.Join(home, ".config", "gcloud"), filepath.Join(home, ".azure"))
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// secretFolders returns the folders that are private as a whole: those that hold nothing but the secrets' files, and the
// Kubernetes volumes that hold a secret or a key. Hiding only a file would not hide the one that replaces it.
func secretFolders(secrets, keys []string) (folders []string) {
	names := map[string]map[string]bool{}
	for _, path := range slices.Concat(secrets, keys) {
		if path != "" {
			names[filepath.Dir(path)] = map[string]bool{}
		}
	}
	for _, path := range secrets {
		names[filepath.Dir(path)][filepath.Base(path)] = true
	}
	for _, folder := range slices.Sorted(maps.Keys(names)) {
		entries, _ := os.ReadDir(folder) // in a folder that cannot be listed, only the files are hidden
		isVolume := slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "..data" })
		hasOthers := slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !names[folder][entry.Name()] })
		if isVolume || (len(entries) > 0 && !hasOthers) {
			folders = append(folders, folder)
		}
	}
	return folders
}

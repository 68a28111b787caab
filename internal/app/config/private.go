package config

import (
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
	for _, path := range []string{s.Data, s.Keys, s.RootKeyFile, s.File, s.TLSKey, s.NATSCredentials} {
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

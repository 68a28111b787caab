package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

var (
	//go:embed starter.yaml
	starterPolicy []byte
	//go:embed starter_tests.yaml
	starterTests []byte
)

const defaultPolicyFile = "policy.yaml"

// initialized is what `remit init --json` prints.
type initialized struct {
	File string `json:"file"`
	// Tests is left out if a file of that name was there already.
	Tests string `json:"tests,omitempty"`
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter policy to edit, and a few tests of it",
		Long: `Write a starter policy to FILE (default policy.yaml), and a few tests of it to tests.yaml in the same folder. It never
overwrites a file. If FILE is "-", it writes only the policy, to standard output.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path := defaultPolicyFile
			if len(args) > 0 {
				path = args[0]
			}
			if path == "-" {
				_, err := command.OutOrStdout().Write(starterPolicy)
				return err
			}
			return writeStarter(command, path)
		},
	}
}

func writeStarter(command *cobra.Command, path string) error {
	err := writeNewFile(path, starterPolicy)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; name another file for the starter policy, or go on with this one: "+
			"remit apply -f %[1]s, and then remit observe --tenant TENANT --for 7d", path)
	}
	if err != nil {
		return err
	}

	testsPath := filepath.Join(filepath.Dir(path), defaultTestsFile)
	written := initialized{File: path}
	switch err := writeNewFile(testsPath, starterTests); {
	case err == nil:
		written.Tests = testsPath
	case !errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s was written, but not its tests: %w", path, err)
	}
	return cmdutil.Show(command, written, func(out *cmdutil.Output) {
		out.Linef("Wrote %s. Edit it, then run: remit apply -f %[1]s", path)
		if written.Tests == "" {
			out.Linef("Wrote no tests, because %s exists.", testsPath)
		} else {
			out.Linef("Wrote %s. Its tests need no server: remit policy test -f %s %[1]s", testsPath, path)
		}
	})
}

// writeNewFile creates a file, and fails with fs.ErrExist if there is one.
func writeNewFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a policy holds no secrets
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

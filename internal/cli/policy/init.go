package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

//go:embed starter.yaml
var starterPolicy []byte

const defaultPolicyFile = "policy.yaml"

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter policy to edit",
		Long:  `Write a starter policy to FILE (default policy.yaml), or to standard output if FILE is "-". It never overwrites a file.`,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path := defaultPolicyFile
			if len(args) > 0 {
				path = args[0]
			}
			if path == "-" {
				_, err := command.OutOrStdout().Write(starterPolicy)
				return err
			}
			if err := writeStarterPolicy(path); err != nil {
				return err
			}
			return cmdutil.Show(command, map[string]string{"file": path}, func(out *cmdutil.Output) {
				out.Linef("Wrote %s. Edit it, then run: remit apply -f %[1]s", path)
			})
		},
	}
}

func writeStarterPolicy(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a policy holds no secrets
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(starterPolicy)
	return errors.Join(err, file.Close())
}

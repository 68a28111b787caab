package cli

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func readInput(command *cobra.Command, path string) ([]byte, error) {
	source, err := openInput(command, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(source)
}

func openInput(command *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(command.InOrStdin()), nil
	}
	return os.Open(path)
}

// aliases lets a flag also be spelt as its field in the API is.
func aliases(flags *pflag.FlagSet, names map[string]string) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if known, ok := names[name]; ok {
			name = known
		}
		return pflag.NormalizedName(name)
	})
}

// statusFilter is "" for all.
func statusFilter(flag string) string { return strings.TrimPrefix(strings.ToLower(flag), "all") }

package cmdutil

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/client"
)

// ReadInput reads a file, or standard input if the path is "-".
func ReadInput(command *cobra.Command, path string) ([]byte, error) {
	source, err := OpenInput(command, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(source)
}

// OpenInput opens a file, or standard input if the path is "-".
func OpenInput(command *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(command.InOrStdin()), nil
	}
	return os.Open(path)
}

// AliasFlags lets flags be given under other names, such as those of their fields in the API. The map leads from each
// alias to the flag's own name. Aliases do not appear in the help.
func AliasFlags(flags *pflag.FlagSet, aliases map[string]string) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if own, ok := aliases[name]; ok {
			name = own
		}
		return pflag.NormalizedName(name)
	})
}

// StatusFilter turns the value of a --status flag into the API's filter, in which "" means all.
func StatusFilter(flag string) string { return strings.TrimPrefix(strings.ToLower(flag), "all") }

// SpanFlags adds --since and --until to a command. The help gives defaultSince as what the server uses without --since.
func SpanFlags(command *cobra.Command, defaultSince string) *client.Span {
	span := new(client.Span)
	flags := command.Flags()
	flags.StringVar(&span.Since, "since", "", "start of the period: a date, a time, or how long ago, such as 7d (default "+defaultSince+")")
	flags.StringVar(&span.Until, "until", "", "end of the period, in the same forms; a date includes that whole day")
	return span
}

package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errRepeatedFlag = errors.New("it takes one value, and was already given another")

// singleValue wraps the value of a flag that is not a list, and refuses a second value. By default pflag would silently
// keep the last one, so `remit freeze --tool a --tool b` would leave a running.
type singleValue struct {
	pflag.Value
	isSet bool
	first string
}

// Set accepts the same text twice, because no value is dropped then.
func (v *singleValue) Set(text string) error {
	if v.isSet && text != v.first {
		return errRepeatedFlag
	}
	v.isSet = true
	v.first = text
	return v.Value.Set(text)
}

// refuseRepeatedFlags wraps in a singleValue every flag, of a command and of all its subcommands, that is not a list.
func refuseRepeatedFlags(command *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList {
			flag.Value = &singleValue{Value: flag.Value}
		}
	}
	command.Flags().VisitAll(wrap)
	command.PersistentFlags().VisitAll(wrap)
	for _, subcommand := range command.Commands() {
		refuseRepeatedFlags(subcommand)
	}
}

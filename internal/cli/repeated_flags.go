package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errRepeatedFlag = errors.New("it takes one value, and was already given another")

// singleValue is the value of a flag that is no list. Without it, the flag would keep only its last value.
type singleValue struct {
	pflag.Value
	isSet bool
	first string
}

// Set takes the same text twice, since that drops nothing.
func (v *singleValue) Set(text string) error {
	if v.isSet && text != v.first {
		return errRepeatedFlag
	}
	v.isSet, v.first = true, text
	return v.Value.Set(text)
}

// refuseRepeatedFlags makes a second value an error, for every flag of a command and its subcommands that is no list.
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

package cli

import (
	"errors"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestNoFlagOfAnyCommandDropsAValue(t *testing.T) {
	checked := 0
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			checked++
			err := command.ParseFlags([]string{"--" + flag.Name + "=1", "--" + flag.Name + "=0"})
			list, isList := flag.Value.(pflag.SliceValue)
			keepsBoth := isList && err == nil && slices.Equal(list.GetSlice(), []string{"1", "0"})
			if !keepsBoth && !errors.Is(err, errRepeatedFlag) {
				t.Errorf("%s --%s, given twice, is %s (%v)", command.CommandPath(), flag.Name, flag.Value, err)
			}
		})
		for _, subcommand := range command.Commands() {
			check(subcommand)
		}
	}
	check(NewRootCommand())
	if checked == 0 {
		t.Error("no flag was checked")
	}
}

func TestAFlagIsRepeatedUnderAnyOfItsNames(t *testing.T) {
	for _, test := range []struct {
		args []string
		want error
	}{
		{[]string{"approvals", "deny", "-m", "a", "--comment", "b"}, errRepeatedFlag},
		{[]string{"approvals", "deny", "-m", "a", "--reason", "b"}, errRepeatedFlag},
		{[]string{"approvals", "deny", "-m", "a", "-m", "a", "--json", "--json"}, nil},
		{[]string{"apply", "-f", "a", "--file", "b"}, nil}, // it takes a list
	} {
		command, flags, _ := NewRootCommand().Find(test.args)
		if err := command.ParseFlags(flags); !errors.Is(err, test.want) {
			t.Errorf("%v gives %v; want %v", test.args, err, test.want)
		}
	}
}

package policy

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/suggest"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

func suggestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "suggest [-f PATH]...",
		Short: "Print the policy with the least that past calls need, or add that to your files with -f",
	}
	var options client.SuggestOptions
	paths := cmdutil.AddPolicyFlag(command, "")
	span := cmdutil.SpanFlags(command, "7d")
	flags := command.Flags()
	flags.StringVar(&options.Tenant, "tenant", "", "provide only for this tenant's calls, and go on observing the others")
	flags.StringVar(&options.Approver, "approver", "", "the `USER` who approves calls of new tools, if there is no default approval policy")
	command.RunE = func(command *cobra.Command, args []string) error {
		options.Span = *span
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		if paths.Given() {
			return suggestForFiles(command, remit, paths, args, options)
		}
		return suggestForPolicyInForce(command, remit, options)
	}
	return command
}

func suggestForPolicyInForce(command *cobra.Command, remit *client.Client, options client.SuggestOptions) error {
	found, err := remit.Policy(command.Context())
	if err != nil {
		return err
	}
	base, err := policy.Load(found.Policy)
	if err != nil {
		return err
	}
	// The policy is sent back, so that the edits fit it even if another is applied meanwhile.
	suggestion, err := remit.SuggestPolicy(command.Context(), found.Policy, options)
	if err != nil {
		return err
	}
	content, err := suggest.NewFile(base.Document, suggestion)
	if err != nil {
		return err
	}
	return printSuggested(command, suggestion, content)
}

func suggestForFiles(
	command *cobra.Command, remit *client.Client, paths *cmdutil.PolicyFlag, args []string, options client.SuggestOptions,
) error {
	files, err := paths.Load(args...)
	if err != nil {
		return err
	}
	if err := checkEditable(command, files.Policy); err != nil {
		return err
	}
	checked, err := files.Check()
	if err != nil {
		return err
	}
	base, err := checked.Document.JSON()
	if err != nil {
		return err
	}
	suggestion, err := remit.SuggestPolicy(command.Context(), base, options)
	if err != nil {
		return err
	}
	edited, err := suggest.EditFiles(files.Policy, suggestion)
	if err != nil {
		return err
	}
	if edited[0].Name == cmdutil.StandardInput {
		return printSuggested(command, suggestion, edited[0].Content)
	}
	return saveSuggested(command, suggestion, files.Policy, edited)
}

// checkEditable refuses files that cannot be edited in place. Standard input alone passes, and is printed instead.
func checkEditable(command *cobra.Command, files []api.PolicyFile) error {
	for _, file := range files {
		switch {
		case file.Name == cmdutil.StandardInput && len(files) > 1:
			return errors.New("standard input cannot be edited in place; give -f - alone, or name only files")
		case isStandardOutput(command, file.Name) && len(file.Content) == 0:
			return fmt.Errorf("the shell has emptied %[1]s, because the output is redirected to it, and -f edits it in place; "+
				"restore it and leave out the >, or start from the policy in force with: remit policy suggest > %[1]s", file.Name)
		case isStandardOutput(command, file.Name):
			return fmt.Errorf("the output is redirected to %s, which -f edits in place; leave out the redirection", file.Name)
		}
	}
	return nil
}

func isStandardOutput(command *cobra.Command, path string) bool {
	output, isFile := command.OutOrStdout().(*os.File)
	if !isFile {
		return false
	}
	outputInfo, outputErr := output.Stat()
	pathInfo, pathErr := os.Stat(path)
	return outputErr == nil && pathErr == nil && os.SameFile(outputInfo, pathInfo)
}

// printSuggested prints only the policy on standard output, so that it can be redirected to a file. The summary goes at
// its top as a comment, and to standard error.
func printSuggested(command *cobra.Command, suggestion *api.Suggestion, content []byte) error {
	if cmdutil.WantsJSON(command) {
		return cmdutil.PrintJSON(command, suggestion)
	}
	summary := strings.Join(suggest.Summary(suggestion), "\n")
	editor, err := yamledit.Open(content)
	if err != nil {
		return err
	}
	editor.CommentOnFile(summary)
	commented, err := editor.Bytes()
	if err != nil {
		return err
	}
	if _, err := command.OutOrStdout().Write(commented); err != nil {
		return err
	}
	_, err = fmt.Fprintln(command.ErrOrStderr(), summary)
	return err
}

// saveSuggested writes the files that have changed. It writes none if someone has changed one of them meanwhile.
func saveSuggested(command *cobra.Command, suggestion *api.Suggestion, originals, edited []api.PolicyFile) error {
	var changed []api.PolicyFile
	for i, original := range originals {
		if bytes.Equal(original.Content, edited[i].Content) {
			continue
		}
		if info, err := os.Stat(original.Name); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a file that can be edited in place; pipe the policy to -f - instead", original.Name)
		}
		if current, err := os.ReadFile(original.Name); err != nil || !bytes.Equal(current, original.Content) {
			return fmt.Errorf("%s has changed meanwhile, so nothing was written; run the command again", original.Name)
		}
		changed = append(changed, edited[i])
	}
	lines := suggest.Summary(suggestion)
	outcome := []string{""}
	for _, file := range changed {
		if err := cmdutil.WriteFile(file.Name, file.Content, 0o644); err != nil {
			return fmt.Errorf("%w; run the command again to finish the edits", err)
		}
		outcome = append(outcome, "Edited "+preview.Line(file.Name)+".")
	}
	if len(changed) == 0 {
		outcome = append(outcome, "No file was changed.")
	} else {
		outcome = append(outcome, "Nothing is applied yet. Try it with remit replay, and then run remit apply.")
	}
	return cmdutil.Show(command, suggestion, func(out *cmdutil.Output) {
		for _, line := range slices.Concat(lines, outcome) {
			out.Linef("%s", line)
		}
	})
}

package policy

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// checked is the result of `remit policy check`.
type checked struct {
	// Passed is false if the command fails.
	Passed bool `json:"passed"`
	// Files has the names of the policy's files, in the order in which they were read.
	Files    []string      `json:"files"`
	Errors   []api.Finding `json:"errors"`
	Warnings []api.Finding `json:"warnings"`
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [-f PATH...]",
		Short: "List a policy's errors and risks, without a server",
		Long: `List a policy's errors and risks, each with its file and line. This needs no server, key or data folder, and exits
with 1 if there is an error. What depends on the server, such as its credentials, keys and bindings, is checked by
"remit apply --dry-run".`,
		Example: "  remit policy check -f policy.yaml\n  remit policy check -f policies/ --strict",
	}
	paths := cmdutil.AddPolicyFlag(command, defaultPolicyFile)
	strict := command.Flags().Bool("strict", false, "also fail if there is a warning")
	command.RunE = func(command *cobra.Command, args []string) error {
		files, err := paths.Load(args...)
		if err != nil {
			return err
		}
		result, err := check(files.Policy, time.Now())
		if err != nil {
			return err
		}
		result.Passed = len(result.Errors) == 0 && (!*strict || len(result.Warnings) == 0)
		if err := cmdutil.Show(command, result, result.print); err != nil || result.Passed {
			return err
		}
		return &cmdutil.ExitError{Code: 1}
	}
	return command
}

// check returns the errors in a policy or, if it has none, its warnings.
func check(files []api.PolicyFile, now time.Time) (*checked, error) {
	result := new(checked)
	for _, file := range files {
		result.Files = append(result.Files, file.Name)
	}
	file, err := policyfile.ReadFiles(files)
	if err == nil {
		err = file.CheckAt(now)
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok && len(problem.Errors) > 0 {
		result.Errors = problem.Errors
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	if _, err := policyfile.Encode(file.Document); err != nil {
		return nil, err
	}
	// Credentials are needed where Remit runs, which is seldom where a policy is checked.
	isSet := func(string) bool { return true }
	result.Warnings = file.Warnings(policyfile.Environment{Now: now, Current: policy.New(new(policy.Document)), IsSet: isSet})
	return result, nil
}

func (c *checked) print(out *cmdutil.Output) {
	printFindings(out, "error", c.Errors)
	printFindings(out, "warning", c.Warnings)
	files := preview.Count(len(c.Files), "file")
	switch {
	case len(c.Errors) > 0:
		out.Linef("The policy is invalid: %s in %s.", countFindings(c.Errors, "error"), files)
	case !c.Passed:
		out.Linef("The policy is valid, but --strict allows no warning: %s in %s.", countFindings(c.Warnings, "warning"), files)
	default:
		out.Linef("The policy is valid: %s in %s.", countFindings(c.Warnings, "warning"), files)
	}
}

// printFindings prints findings as compilers do, so that editors and CI systems can link to their lines.
func printFindings(out *cmdutil.Output, severity string, findings []api.Finding) {
	for _, finding := range findings {
		if finding.File == "" {
			out.Linef("%s", finding)
		} else {
			out.Linef("%s:%d: %s: %s", finding.File, finding.Line, severity, api.Finding{Path: finding.Path, Message: finding.Message})
		}
	}
}

func countFindings(findings []api.Finding, noun string) string {
	if len(findings) > policyfile.MaxFindings {
		return "over " + preview.Count(policyfile.MaxFindings, noun)
	}
	return preview.Count(len(findings), noun)
}

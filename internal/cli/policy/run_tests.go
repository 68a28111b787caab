package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/offline"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scenario"
)

const defaultTestsFile = "tests.yaml"

// testRun holds the flags of `remit policy test`.
type testRun struct {
	policy    *cmdutil.PolicyFlag
	junitPath string
	names     []string
	verbose   bool
}

func testCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "test [-f PATH] [TESTS...]",
		Short: "Run tests of a policy, with no server",
		Long: `Run tests against a policy, by the rules and the ledger that decide real calls. It needs no server, and exits with
status 1 unless every test passes. Of the files and folders that are named, each file with a top-level "tests:" has
tests, and the others make up the policy. The default for TESTS is tests.yaml. See docs/policy-tests.md.`,
		Example: "  remit policy test -f policy.yaml tests.yaml --junit report.xml",
		Args:    cobra.ArbitraryArgs,
	}
	run := new(testRun)
	flags := command.Flags()
	run.policy = cmdutil.AddPolicyFlag(command, defaultPolicyFile)
	flags.StringVar(&run.junitPath, "junit", "", "also write the results to `FILE`, as JUnit XML")
	flags.StringArrayVar(&run.names, "run", nil, "run only the tests whose name contains `TEXT`, in any letter case; may be repeated")
	flags.BoolVarP(&run.verbose, "verbose", "v", false, "show every test and answer, and everything that no test reached")
	command.RunE = run.execute
	return command
}

func (r *testRun) execute(command *cobra.Command, paths []string) error {
	if err := checkJUnitPath(r.junitPath); err != nil {
		return err
	}
	report, err := r.runTests(command, paths)
	if err != nil {
		return errors.Join(err, r.writeJUnit(func() ([]byte, error) { return scenario.JUnitOfError(err) }))
	}
	err = cmdutil.Show(command, report, func(out *cmdutil.Output) { printTestReport(out, report, r.verbose) })
	if err := errors.Join(err, r.writeJUnit(report.JUnit)); err != nil {
		return err
	}
	if report.Failed > 0 {
		return &cmdutil.ExitError{Code: 1}
	}
	return nil
}

func (r *testRun) runTests(command *cobra.Command, paths []string) (*scenario.Report, error) {
	loaded, err := r.load(paths)
	if err != nil {
		return nil, err
	}
	rules, err := loaded.Check()
	if err != nil {
		return nil, err
	}
	files := make([]*scenario.File, len(loaded.Scenarios))
	errs := make([]error, len(files))
	for i, source := range loaded.Scenarios {
		files[i], errs[i] = scenario.Read(source, rules.Policy)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	options := scenario.Options{Start: new(offline.Starter).Start, KeepAnswers: r.verbose}
	options.Selects, err = selectTests(files, r.names)
	if err != nil {
		return nil, err
	}
	return scenario.Run(command.Context(), rules, files, options)
}

// load reads the files of the policy and those of its tests, of which there is at least one.
func (r *testRun) load(paths []string) (*cmdutil.PolicyFiles, error) {
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && path != "-" {
			return nil, fmt.Errorf("%s: no such file or folder", path)
		}
	}
	loaded, err := r.policy.Load(paths...)
	if err != nil {
		return nil, err
	}

	// A file that is named as tests and has no part of a policy is a file of tests that is empty or has a mistake.
	for i, file := range slices.Backward(loaded.Policy) {
		if len(loaded.Policy) > 1 && slices.Contains(paths, file.Name) && !policyfile.HasSection(file.Content) {
			loaded.Scenarios = append(loaded.Scenarios, file)
			loaded.Policy = slices.Delete(loaded.Policy, i, i+1)
		}
	}
	// Without -f, a policy among the arguments would be added to the default one.
	if last := loaded.Policy[len(loaded.Policy)-1]; len(loaded.Policy) > 1 && !r.policy.Given() && len(paths) > 0 {
		return nil, fmt.Errorf("%s is part of a policy; name the policy with -f, as in: remit policy test -f %s", last.Name, strings.Join(paths, " "))
	}
	if len(loaded.Scenarios) > 0 {
		return loaded, nil
	}
	content, err := os.ReadFile(defaultTestsFile)
	if len(paths) > 0 || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(`no file has tests, under a top-level "tests:"; name one, as in: remit policy test -f policy.yaml tests.yaml`)
	}
	loaded.Scenarios = []api.PolicyFile{{Name: defaultTestsFile, Content: content}}
	return loaded, err
}

// selectTests returns the filter for the values of --run, or nil if there are none. Each must select some test, or a
// misspelt name would look like a pass.
func selectTests(files []*scenario.File, parts []string) (func(name string) bool, error) {
	if len(parts) == 0 {
		return nil, nil
	}
	selected := map[string]bool{}
	for _, part := range parts {
		found := false
		for _, file := range files {
			for _, test := range file.Tests {
				if strings.Contains(strings.ToLower(test.Name), strings.ToLower(part)) {
					selected[test.Name] = true
					found = true
				}
			}
		}
		if !found {
			return nil, fmt.Errorf("no test has %q in its name", part)
		}
	}
	return func(name string) bool { return selected[name] }, nil
}

// checkJUnitPath refuses to replace a file that is not a report. In "--junit tests.yaml", the flag's value was forgotten.
func checkJUnitPath(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); path == "-" || (err == nil && !info.Mode().IsRegular()) {
		return fmt.Errorf("--junit needs the name of a file, such as report.xml, and %s is none", path)
	}
	content, _ := os.ReadFile(path) // a file that cannot be written is reported when it is
	if len(content) > 0 && !bytes.Contains(content, []byte("<testsuite")) {
		return fmt.Errorf("--junit would replace %s, which is not a JUnit report; name another file, such as report.xml", path)
	}
	return nil
}

func (r *testRun) writeJUnit(encode func() ([]byte, error)) error {
	if r.junitPath == "" {
		return nil
	}
	content, err := encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(r.junitPath), 0o750); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.junitPath, err)
	}
	return cmdutil.WriteFile(r.junitPath, content, 0o644)
}

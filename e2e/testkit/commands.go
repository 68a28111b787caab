package testkit

import (
	"bytes"
	"cmp"
	"os/exec"
	"strings"

	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

// TryCLI runs a remit command with the root key, and returns its output and how it ended.
func (s *Server) TryCLI(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errs bytes.Buffer
	command := exec.CommandContext(s.T.Context(), s.Program, args...)
	command.Dir = s.Dir
	command.Env = harness.Environment("REMIT_URL="+cmp.Or(s.URL, "http://127.0.0.1:0"), "REMIT_KEY="+s.RootKey)
	command.Stdin = strings.NewReader(stdin)
	command.Stdout = &out
	command.Stderr = &errs
	err = command.Run()
	return out.String(), errs.String(), err
}

// CLI runs a remit command that must succeed, and returns its standard output.
func (s *Server) CLI(args ...string) string {
	s.T.Helper()
	stdout, stderr, err := s.TryCLI("", args...)
	if err != nil {
		s.T.Fatalf("remit %q: %v: %s", args, err, stderr)
	}
	return stdout
}

// SQL runs a ClickHouse query. It returns the rows joined by spaces, with commas between the values of a row.
func (s *Server) SQL(query string) string {
	s.T.Helper()
	return strings.NewReplacer("\t", ",", "\n", " ").Replace(strings.TrimSuffix(s.CLI("query", query, "--format", "TSV"), "\n"))
}

// CLIError runs a remit command that must fail, and returns its standard error.
func (s *Server) CLIError(args ...string) string {
	s.T.Helper()
	stdout, stderr, err := s.TryCLI("", args...)
	if err == nil {
		s.T.Errorf("remit %q succeeded: %s", args, stdout)
	}
	return stderr
}

// AwaitToolCalls waits until ClickHouse has exactly this many tool calls. It tolerates queries that fail meanwhile.
func (s *Server) AwaitToolCalls(want string) {
	testbed.Eventually(s.T, "ClickHouse has "+want+" calls", func() bool {
		stdout, _, _ := s.TryCLI("", "query", "SELECT count() FROM tool_calls", "--format", "TSV")
		return stdout == want+"\n"
	})
}

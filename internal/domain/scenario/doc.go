// Package scenario tests a policy: it reads a file of tests, plays each on a System, and reports how it went. It decides
// nothing itself. The System that `remit policy test` uses is package offline, which runs the services' own rules.
//
//   - document.go is the format of the file, and read.go and check_step.go read and check it.
//   - run.go runs the tests of several files, play.go plays one test, and expect.go compares an answer with its step.
//   - rules.go finds the rules that gave an answer, and coverage.go those that gave none.
//   - report.go is the result, and junit.go writes it for CI.
package scenario

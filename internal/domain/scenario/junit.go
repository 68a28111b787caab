package scenario

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/preview"
)

// junitCounts has the attributes that a suite and the list of suites share.
type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string      `xml:"name,attr"`
	ClassName string      `xml:"classname,attr"`
	File      string      `xml:"file,attr,omitempty"`
	Line      int         `xml:"line,attr,omitempty"`
	Failure   *junitFault `xml:"failure"`
	Error     *junitFault `xml:"error"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

const junitName = "remit policy test"

// JUnit returns the report as JUnit XML, with a suite for each file. Characters that XML cannot hold appear as escapes.
func (r *Report) JUnit() ([]byte, error) {
	all := &junitSuites{junitCounts: junitCounts{Name: junitName, Tests: len(r.Tests), Failures: r.Failed}}
	var suite *junitSuite
	for _, result := range r.Tests {
		file := preview.Line(result.File)
		if suite == nil || suite.Name != file {
			suite = &junitSuite{junitCounts: junitCounts{Name: file}}
			all.Suites = append(all.Suites, suite)
		}
		tested := junitCase{Name: preview.Line(result.Name), ClassName: file, File: file, Line: result.Line}
		if failure := result.Failure; failure != nil {
			message := failure.Error
			if failure.Got != nil {
				message = fmt.Sprintf("expected %s, got %s", failure.Expected, failure.Got)
			}
			tested.Failure = &junitFault{Message: preview.Line(message), Text: preview.Lines(strings.Join(failure.Describe(file), "\n"))}
			suite.Failures++
		}
		suite.Tests++
		suite.Cases = append(suite.Cases, tested)
	}
	return all.encode()
}

// JUnitOfError returns JUnit XML for tests that could not be run, so that CI does not show an earlier run's results.
func JUnitOfError(cause error) ([]byte, error) {
	counts := junitCounts{Name: junitName, Tests: 1, Errors: 1}
	fault := &junitFault{Message: "no test was run", Text: preview.Lines(cause.Error())}
	suite := &junitSuite{junitCounts: counts, Cases: []junitCase{{Name: "read the policy and its tests", ClassName: junitName, Error: fault}}}
	return (&junitSuites{junitCounts: counts, Suites: []*junitSuite{suite}}).encode()
}

func (s *junitSuites) encode() ([]byte, error) {
	encoded, err := xml.MarshalIndent(s, "", "  ")
	return []byte(xml.Header + string(encoded) + "\n"), err
}

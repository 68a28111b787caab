package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// MaxBytes limits the length of a script. A longer one is opaque, and is not parsed.
	MaxBytes = 16 << 10
	// MaxBrackets limits the opening brackets in a script, of all kinds and whether quoted or not. It stands in for a
	// depth limit, which the parser lacks, because deep recursion is slow.
	MaxBrackets = 500
	// MaxDepth limits the depth of the syntax tree. A group, or one more command in a pipeline, adds two levels.
	MaxDepth = 100
)

// ambiguous matches control characters and line continuations, which the parser and bash do not always read the same
// way.
var ambiguous = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]|\\\n|\\$`)

// Parse reads a script as bash would. It never fails: a script that it cannot read is opaque.
func Parse(source string) *Script {
	brackets := strings.Count(source, "(") + strings.Count(source, "[") + strings.Count(source, "{")
	if len(source) > MaxBytes || brackets > MaxBrackets {
		return &Script{Opaque: true}
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil {
		return &Script{Opaque: true}
	}
	reader := &reader{source: source, script: &Script{Opaque: ambiguous.MatchString(source)}}
	syntax.Walk(file, reader.visit)

	script := reader.script
	script.ReadOnly = !script.Opaque &&
		!slices.ContainsFunc(script.Commands, func(command Command) bool { return !command.ReadOnly }) &&
		!slices.ContainsFunc(script.Redirections, func(redirection Redirection) bool { return redirection.Writes })
	return script
}

// reader fills a Script from a syntax tree.
type reader struct {
	source string
	script *Script
	depth  int
}

func (r *reader) opaqueIf(condition bool) { r.script.Opaque = r.script.Opaque || condition }

// visit is the callback for syntax.Walk, which calls it with each node, and with nil after the node's children. Any
// type of node that is not listed here makes the script opaque.
func (r *reader) visit(node syntax.Node) bool {
	if node == nil {
		r.depth--
		return true
	}
	if r.depth == MaxDepth {
		r.script.Opaque = true
		return false
	}
	r.depth++
	switch node := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.Word, *syntax.Lit:
		// These only hold other nodes or literal text.
	case *syntax.SglQuoted:
		r.opaqueIf(node.Dollar)
	case *syntax.DblQuoted:
		r.opaqueIf(node.Dollar)
	case *syntax.Comment:
		// In bash, a # in the middle of a word does not start a comment, even where the parser sees one.
		start := node.Hash.Offset()
		r.opaqueIf(start > 0 && !strings.ContainsAny(r.source[start-1:start], " \t\n"))
	case *syntax.CallExpr:
		r.addCommand(node)
	case *syntax.Redirect:
		r.addRedirection(node)
	default:
		r.script.Opaque = true
	}
	return true
}

func (r *reader) addCommand(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	program := r.word(call.Args[0])
	command := Command{Program: program.Text}
	var arguments []word
	for _, written := range call.Args[1:] {
		argument := r.word(written)
		arguments = append(arguments, argument)
		command.Arguments = append(command.Arguments, argument.Text)
	}
	r.opaqueIf(program.Glob || strings.ContainsAny(program.Text, "~=%") || runsOtherCode(command))

	named, readOnly := filesRead(command.Program, arguments)
	if !readOnly {
		named = files{searched: withOptionValues(arguments)}
	}
	if strings.Contains(program.Text, "/") {
		named.opened = append(named.opened, program)
	}
	command.ReadOnly = readOnly

	script := r.script
	script.Commands = append(script.Commands, command)
	script.files.opened = append(script.files.opened, named.opened...)
	script.files.searched = append(script.files.searched, named.searched...)
	if !slices.Contains(script.Programs, command.Program) {
		script.Programs = append(script.Programs, command.Program)
	}
}

var (
	descriptor       = regexp.MustCompile(`^(\d{1,4}|-)$`)
	heredocDelimiter = regexp.MustCompile(`^(\w+|'\w+'|"\w+")$`)
)

func (r *reader) addRedirection(redirect *syntax.Redirect) {
	target := r.word(redirect.Word)
	redirection := Redirection{Operator: redirect.Op.String(), Target: target.Text}
	// {name}>file assigns to a variable.
	r.opaqueIf(target.Glob || (redirect.N != nil && !descriptor.MatchString(redirect.N.Value)))

	switch redirect.Op {
	case syntax.WordHdoc:
		// A here-string opens no file.
	case syntax.Hdoc, syntax.DashHdoc:
		r.opaqueIf(!heredocDelimiter.MatchString(r.written(redirect.Word)))
	case syntax.DplIn, syntax.DplOut:
		// Bash treats a target that is not a descriptor as a file name, and expands it a second time.
		redirection.Writes = !descriptor.MatchString(target.Text)
		r.opaqueIf(redirection.Writes)
	case syntax.RdrIn:
		redirection.Writes = strings.HasPrefix(target.Text, "/dev/tcp/") || strings.HasPrefix(target.Text, "/dev/udp/")
		r.script.files.opened = append(r.script.files.opened, target)
	default:
		redirection.Writes = target.Text != "/dev/null"
		r.script.files.opened = append(r.script.files.opened, target)
	}
	r.script.Redirections = append(r.script.Redirections, redirection)
}

package policyfile

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxFiles limits how many files make up one policy. MaxBytes applies to their total size.
//
//remit:limit Policies | count | Files of a policy
const MaxFiles = 10_000

// sources says where in its files each part of a policy is written. The files' lines are numbered as if the files were
// one text, so a single number gives both a file and a line, and findings sort by it.
type sources struct {
	// lines gives the line of each path that is written.
	lines map[fieldPath]int
	// names has the files' names, and firstLines the number that each file's first line has.
	names      []string
	firstLines []int
	// firstEntries gives, for each list that several files add to, the index of each file's first entry.
	firstEntries map[string][]int
}

// Position is a line of one of a policy's files. File is "" for a file that has no name.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
}

func (p Position) String() string {
	if p.File == "" {
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func (s *sources) position(line int) Position {
	after, _ := slices.BinarySearch(s.firstLines, line+1)
	if after == 0 {
		return Position{}
	}
	return Position{File: s.names[after-1], Line: line - s.firstLines[after-1] + 1}
}

// lineOf returns the line of a path or, if that is not written, of its nearest parent that is.
func (s *sources) lineOf(at fieldPath) int {
	for at != "" && s.lines[at] == 0 {
		at = at.parent()
	}
	return s.lines[at]
}

// localPath returns a path with its entry's index counted within the entry's own file.
func (s *sources) localPath(at fieldPath) string {
	section, rest, _ := strings.Cut(string(at), "[")
	number, rest, _ := strings.Cut(rest, "]")
	index, err := strconv.Atoi(number)
	after, _ := slices.BinarySearch(s.firstEntries[section], index+1)
	if err != nil || after == 0 {
		return string(at)
	}
	return fmt.Sprintf("%s[%d]%s", section, index-s.firstEntries[section][after-1], rest)
}

// Locate returns where a path of the document is written, such as roles[2].scopes[0] or spending. Indexes are those of
// Document. For a field that is left out, it returns where the entry is written.
func (f *File) Locate(path string) Position { return f.position(f.lineOf(fieldPath(path))) }

// LocateEntry returns where the entry with an id is written, as in LocateEntry("roles", "analyst"). The id of an entry
// under observe is its Name. It returns false if the policy has no such entry.
func (f *File) LocateEntry(section, id string) (Position, bool) {
	at, found := f.entries[entryID{fieldPath(section), id}]
	if !found {
		return Position{}, false
	}
	return f.Locate(string(at)), true
}

// entryID identifies an entry of a top-level list.
type entryID struct {
	section fieldPath
	id      string
}

// parseFiles returns the root node of each file that has one. It returns nil if any file cannot be parsed.
func parseFiles(files []api.PolicyFile, errs *findings) (roots []*yaml.Node) {
	next := 1
	for _, file := range files {
		errs.names = append(errs.names, file.Name)
		errs.firstLines = append(errs.firstLines, next)
		root, fault := parse(file.Content)
		switch {
		case fault != nil:
			errs.addOnLine(next+max(fault.line, 1)-1, "", fault.message)
		case root != nil:
			shiftLines(root, next-1)
			roots = append(roots, root)
		case len(files) == 1:
			errs.addOnLine(next, "", emptyPolicy)
		case !bytes.Contains(file.Content, []byte("#")):
			// A command that failed may have left the file so, and applying the others would remove what it had.
			errs.addOnLine(next, "", "the file is empty; if it is meant to be, remove it or write a comment in it")
		}
		next += len(file.Content) + 2 // no file has more lines than this
	}
	if len(roots) == 0 && len(errs.list) == 0 {
		errs.addOnLine(1, "", emptyPolicy)
	}
	if len(errs.list) > 0 {
		return nil
	}
	return roots
}

const emptyPolicy = `the file is empty; a policy starts with "version: 1"`

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

// join returns one mapping with the sections of several files. Lists are joined in the order of the files. Any other
// section may be in only one file, except for version.
func (d *decoder) join(roots []*yaml.Node) *yaml.Node {
	if len(roots) == 1 {
		return roots[0]
	}
	joined := &yaml.Node{Kind: yaml.MappingNode, Line: roots[0].Line}
	shape := shapeOf(reflect.TypeFor[policy.Document]())
	sections := map[string]*yaml.Node{}
	for _, root := range roots {
		if root.Kind != yaml.MappingNode {
			d.addOnLine(root.Line, "", "must be a mapping of sections, such as tools:")
			continue
		}
		for _, member := range d.members(root, "", 1) {
			at, value := fieldPath(member.name), resolve(member.value)
			field, known := shape.fields[member.name]
			isList := known && field.Type.Kind() == reflect.Slice
			switch first := sections[member.name]; {
			case !known:
				d.addOnLine(member.line, at, "is not a known field"+hint(member.name, shape.names))
			case isNull(value):
			case isList && value.Kind != yaml.SequenceNode:
				d.addOnLine(member.line, at, "must be a list, such as [a, b]")
			case first == nil:
				section := *value
				section.Content = slices.Clone(value.Content)
				sections[member.name] = &section
				d.lines[at] = member.line
				joined.Content = append(joined.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: member.name, Line: member.line}, &section)
			case isList:
				d.firstEntries[member.name] = append(d.firstEntries[member.name], len(first.Content))
				first.Content = append(first.Content, value.Content...)
			case member.name != "version":
				d.addOnLine(member.line, at, fmt.Sprintf("is also at %s; only one file may have it", d.position(d.lines[at])))
			case value.Value != first.Value:
				d.addOnLine(member.line, at, fmt.Sprintf("differs from the version at %s", d.position(d.lines[at])))
			}
		}
	}
	return joined
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsScenarios reports whether a file has scenarios for `remit policy test`, under a top-level tests, and no part of a
// policy.
func IsScenarios(source []byte) bool {
	// Most policies are not parsed here. In UTF-16, the word has a zero byte after each letter.
	if !bytes.Contains(source, []byte("tests")) && !bytes.Contains(source, []byte{0}) {
		return false
	}
	root, _ := parse(source)
	if root == nil || root.Kind != yaml.MappingNode {
		return false
	}
	hasTests := false
	for pair := range slices.Chunk(root.Content, 2) {
		name := pair[0].Value
		if _, isSection := shapeOf(reflect.TypeFor[policy.Document]()).fields[name]; isSection && name != "version" {
			return false
		}
		hasTests = hasTests || name == "tests"
	}
	return hasTests
}

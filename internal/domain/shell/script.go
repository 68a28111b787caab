// Package shell parses a bash command into its programs and redirections, without running anything. It implements the
// function shell of a policy's conditions.
//
// It understands a small part of the language: literal words and globs, joined by pipes, lists, groups and if. Anything
// else makes the script opaque, which means that what it does is unknown.
//
// parse.go and word.go walk the syntax tree. readonly.go and options.go know which programs only read, and which files
// they read. wrappers.go lists the programs that run other code.
package shell

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/paths"
)

// Script describes what a shell command would do. The cel tags are the names that conditions use.
type Script struct {
	// Opaque says that the script may run or open something that is not listed here.
	Opaque bool `cel:"opaque"`
	// ReadOnly says that the script is not opaque, that every command is read-only, and that no redirection writes.
	ReadOnly bool `cel:"read_only"`
	// Programs lists the commands' programs, without duplicates.
	Programs     []string      `cel:"programs"`
	Commands     []Command     `cel:"commands"`
	Redirections []Redirection `cel:"redirections"`

	files files
}

// Command is one program and its arguments, with quotes removed. Globs and expansions are left as they were written.
type Command struct {
	Program   string   `cel:"program"`
	Arguments []string `cel:"arguments"`
	// ReadOnly says that the program is known to change nothing and to run nothing else, with these arguments.
	ReadOnly bool `cel:"read_only"`
}

// Redirection connects a file, a descriptor or a text to a command.
type Redirection struct {
	// Operator is written without its descriptor: that of 2>log is >.
	Operator string `cel:"operator"`
	Target   string `cel:"target"`
	// Writes says that it may change a file other than /dev/null, or open a network connection.
	Writes bool `cel:"writes"`
}

// files lists the paths that a script names.
type files struct {
	// opened paths are read, written or listed. searched paths are read together with everything below them.
	opened, searched []paths.Path
}

// Touches reports whether the script may name something in a folder, or search a parent of the folder. It is always
// true for an opaque script. For a program that is not known to be read-only, every argument counts as a path that is
// searched. cwd is the directory in which the script starts, or "" if that is unknown.
func (s *Script) Touches(folder, cwd string) bool {
	if s.Opaque || (cwd != "" && paths.Path{Text: cwd}.Inside(folder)) {
		return true
	}
	return slices.ContainsFunc(s.directories(cwd), func(directory string) bool {
		return slices.ContainsFunc(s.files.opened, func(path paths.Path) bool { return path.From(directory).Inside(folder) }) ||
			slices.ContainsFunc(s.files.searched, func(path paths.Path) bool { return path.From(directory).Reaches(folder) })
	})
}

// maxDirectories limits how many possible working directories are tracked. Each cd doubles their number.
const maxDirectories = 8

// directories lists the working directories in which the script's commands may run, given that each cd may or may not
// take effect. The entry "" means that the directory could be any.
func (s *Script) directories(cwd string) []string {
	directories := []string{cwd}
	for _, command := range s.Commands {
		if command.Program != "cd" {
			continue
		}
		if cwd == "" || !command.ReadOnly || len(directories) == maxDirectories {
			return []string{""}
		}
		for _, directory := range directories {
			directories = append(directories, paths.Path{Text: command.Arguments[0]}.From(directory).Text)
		}
	}
	return directories
}

// PathCount returns how many paths Touches compares, which is the measure of its cost.
func (s *Script) PathCount(cwd string) int {
	return (len(s.files.opened) + len(s.files.searched)) * len(s.directories(cwd))
}

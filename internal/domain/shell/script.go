// Package shell parses a bash command into the programs and redirections in it, without running anything.
//
// It understands a small part of the language: literal words and globs, joined by pipes, lists, groups and if.
// Everything else makes the script opaque.
package shell

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/paths"
)

// Script is what a shell command would do. The tags are the names that conditions use.
type Script struct {
	// Opaque says that the script may run or open something that is not listed here.
	Opaque bool `cel:"opaque"`
	// ReadOnly says that the script is not opaque, that every command is read-only, and that no redirection writes.
	ReadOnly bool `cel:"read_only"`
	// Programs has the program of each command, once.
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

// files are the paths that a script names.
type files struct {
	// opened are read or listed. searched are read with everything below them.
	opened, searched []paths.Path
}

// Touches reports whether the script may name something in a folder, or search a parent of it. An opaque script may.
// Of a program that is not read-only, only the arguments are known, and each counts as a path that is searched.
// The script starts in the directory cwd, which is "" if it is not known.
func (s *Script) Touches(folder, cwd string) bool {
	if s.Opaque || (cwd != "" && paths.Path{Text: cwd}.Inside(folder)) {
		return true
	}
	return slices.ContainsFunc(s.directories(cwd), func(directory string) bool {
		return slices.ContainsFunc(s.files.opened, func(path paths.Path) bool { return path.From(directory).Inside(folder) }) ||
			slices.ContainsFunc(s.files.searched, func(path paths.Path) bool { return path.From(directory).Reaches(folder) })
	})
}

// maxDirectories bounds the working directories that are followed, which each cd doubles.
const maxDirectories = 8

// directories lists the working directories that the script's commands may have, since each cd may or may not take effect.
// The directory "" stands for any.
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

// PathCount is how many paths Touches compares.
func (s *Script) PathCount(cwd string) int {
	return (len(s.files.opened) + len(s.files.searched)) * len(s.directories(cwd))
}

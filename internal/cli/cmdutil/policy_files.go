package cmdutil

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// StandardInput is the name of the file that "-f -" reads.
const StandardInput = "(standard input)"

var policyExtensions = []string{".yaml", ".yml", ".json"}

// PolicyFlag is the flag -f, which names the files and folders of a policy.
type PolicyFlag struct {
	command *cobra.Command
	paths   *[]string
}

// AddPolicyFlag gives a command the flag -f, with a default path or "" for none. Unless the command has set Args, it
// then takes arguments after -f, as in "-f a.yaml b.yaml", which the command must pass to Load or Read.
func AddPolicyFlag(command *cobra.Command, defaultPath string) *PolicyFlag {
	var defaults []string
	if defaultPath != "" {
		defaults = []string{defaultPath}
	}
	const help = "`PATH` of a policy file in YAML or JSON, or of a folder of them, or - for standard input; may be repeated"
	flag := &PolicyFlag{command: command, paths: command.Flags().StringArrayP("file", "f", defaults, help)}
	if command.Args == nil {
		command.Args = func(command *cobra.Command, args []string) error {
			if len(args) > 0 && !flag.Given() {
				return fmt.Errorf("name the policy with -f, as in: %s -f %s", command.CommandPath(), args[0])
			}
			return nil
		}
	}
	return flag
}

// Given reports whether the user gave the flag.
func (f *PolicyFlag) Given() bool { return f.command.Flags().Changed("file") }

// PolicyFiles is what -f names. Each file's name is a path by which it can be opened, or StandardInput.
type PolicyFiles struct {
	// Policy has at least one file.
	Policy []api.PolicyFile
	// Scenarios has the files for `remit policy test`, which are no part of the policy.
	Scenarios []api.PolicyFile
}

// Check reads the files as one policy. If that is invalid, the error is an *api.Problem that lists every fault.
func (p *PolicyFiles) Check() (*policyfile.File, error) {
	file, err := policyfile.ReadFiles(p.Policy)
	if problem, ok := errors.AsType[*api.Problem](err); ok && len(problem.Errors) > 0 {
		problem.Detail = "the policy has these errors:"
	}
	return file, err
}

// Content returns the text of the policy file with a name, such as File.LocateEntry gives, or nil.
func (p *PolicyFiles) Content(name string) []byte {
	if at := slices.IndexFunc(p.Policy, func(file api.PolicyFile) bool { return file.Name == name }); at >= 0 {
		return p.Policy[at].Content
	}
	return nil
}

// Read is Load followed by Check.
func (f *PolicyFlag) Read(morePaths ...string) (*policyfile.File, *PolicyFiles, error) {
	files, err := f.Load(morePaths...)
	if err != nil {
		return nil, nil, err
	}
	file, err := files.Check()
	return file, files, err
}

// Load reads the files and folders that the flag names, and then those of morePaths. A folder is read with its
// subfolders in the order of the names, without hidden files, and a file that is reached twice is read once. It is an
// error if a folder has no file to read, or if no file is part of a policy.
func (f *PolicyFlag) Load(morePaths ...string) (*PolicyFiles, error) {
	paths := slices.Concat(*f.paths, morePaths)
	if len(paths) == 0 {
		return nil, errors.New("name the policy's files or folders with -f")
	}
	l := &loader{command: f.command, seen: map[string]int{}}
	for _, path := range paths {
		found, err := l.load(path, path)
		if err != nil {
			return nil, err
		}
		if found == 0 {
			return nil, fmt.Errorf("the folder %s has no .yaml, .yml or .json file", path)
		}
	}
	if len(l.Policy) == 0 {
		return nil, fmt.Errorf("%s has scenarios, and no file has a policy; name the policy's files with -f", l.Scenarios[0].Name)
	}
	return &l.PolicyFiles, nil
}

type loader struct {
	PolicyFiles
	command *cobra.Command
	// seen has the real path of each file and folder that has been read, with the number of files found there.
	seen  map[string]int
	bytes int
}

// load reads a file or a folder, and returns how many files it has. name is what messages call it.
func (l *loader) load(name, path string) (int, error) {
	if path == "-" {
		return l.once(path, func() (int, error) { return 1, l.loadFile(StandardInput, path) })
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s: no such file or folder; name the policy with -f, or write one with `remit init`", name)
	}
	if err != nil {
		return 0, err
	}
	return l.once(realPath(path), func() (int, error) {
		if info.IsDir() {
			return l.loadFolder(name, path)
		}
		return 1, l.loadFile(name, path)
	})
}

// once calls load, unless it has been called for the same real path. That also ends a cycle of links.
func (l *loader) once(path string, load func() (int, error)) (int, error) {
	if found, seen := l.seen[path]; seen {
		return found, nil
	}
	l.seen[path] = 0
	found, err := load()
	l.seen[path] = found
	return found, err
}

// realPath returns a path without links. One that cannot be resolved, such as a shell's pipe, is returned as it is.
func realPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return path
	}
	return resolved
}

func (l *loader) loadFolder(name, path string) (total int, err error) {
	// Kubernetes updates a mounted ConfigMap by pointing the link ..data at a new folder. Resolving that link once keeps
	// the files of two versions from being mixed.
	if version, err := filepath.EvalSymlinks(filepath.Join(path, "..data")); err == nil {
		path = version
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		childName, child := filepath.Join(name, entry.Name()), filepath.Join(path, entry.Name())
		info, err := os.Stat(child)
		if err != nil {
			return 0, fmt.Errorf("%s may be part of the policy, and cannot be read: %w", childName, errors.Unwrap(err))
		}
		isPolicy := info.Mode().IsRegular() && slices.Contains(policyExtensions, strings.ToLower(filepath.Ext(child)))
		if !isPolicy && !info.IsDir() {
			continue
		}
		found, err := l.load(childName, child)
		if err != nil {
			return 0, err
		}
		total += found
	}
	return total, nil
}

func (l *loader) loadFile(name, path string) error {
	source, err := OpenInput(l.command, path)
	if err != nil {
		return err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, int64(policyfile.MaxBytes-l.bytes+1)))
	if err != nil {
		return err
	}
	l.bytes += len(content)
	if l.bytes > policyfile.MaxBytes || len(l.Policy)+len(l.Scenarios) == policyfile.MaxFiles {
		return fmt.Errorf("with %s, the policy is too large: it may have %d MiB in %d files", name, policyfile.MaxBytes>>20, policyfile.MaxFiles)
	}
	file := api.PolicyFile{Name: name, Content: content}
	if policyfile.IsScenarios(content) {
		l.Scenarios = append(l.Scenarios, file)
	} else {
		l.Policy = append(l.Policy, file)
	}
	return nil
}

package mcpimport

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

var (
	// dataWords and dataExtensions mark a path in which a server keeps something.
	dataWords        = strings.Fields("data db database sqlite memory storage store state cache output out log logs vault")
	dataExtensions   = strings.Fields(".db .sqlite .sqlite3 .duckdb .jsonl .log")
	scriptExtensions = strings.Fields(".js .mjs .cjs .ts .py .rb .sh")
	// userVariables are what a program without a sandbox needs to find its user's files, and Docker's to find its daemon.
	userVariables = strings.Fields("HOME PATH USER XDG_RUNTIME_DIR DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG")
)

// confine gives a stdio server its command, with a sandbox in which what it saves is not silently lost: its home is
// kept, the data that its entry names is writable, and a write to its project fails.
func (im *importer) confine(c *candidate) error {
	c.command = &mcpclient.Command{ServerID: c.ServerID, Command: c.target.Command, Dir: c.target.Dir, Env: c.target.Env}
	if dir := c.command.Dir; dir != "" && !isFolder(dir) {
		return fmt.Errorf("it runs in %s, which is not a folder on this machine", dir)
	}
	if c.target.IsContainer() || isNamed(c.source, im.noSandbox...) {
		c.command.Sandbox = &mcpclient.Sandbox{None: true}
		c.command.Env = slices.Concat(userVariables, c.command.Env)
		c.notef("it has sandbox: none, so its program can reach all that Remit can")
		return nil
	}

	c.command.KeepHome = true
	rules := sandbox.Rules{Defaults: true}
	paths := c.target.Paths
	if isMemoryServer(c.command) {
		paths = im.placeMemory(c)
	}
	for _, path := range paths {
		folder := dataFolderOf(path)
		if folder == "" || slices.Contains(rules.WritePaths, folder) {
			continue
		}
		if contains(folder, homeFolder()) {
			return fmt.Errorf("it keeps data in %s, and may not write in all of %s; move that data to a folder of its own", path.Path, folder)
		}
		rules.WritePaths = append(rules.WritePaths, folder)
		c.notef("it may write in %s, which is shared by every tenant that you let use it", folder)
	}
	if rules.WritePaths != nil || isMemoryServer(c.command) {
		c.command.ProcessPer = mcpclient.PerTenant // Processes that rewrite one file would lose each other's changes.
	}
	if c.command.Dir == "" && isFolder("node_modules") { // npx finds a project's packages only from inside it.
		c.command.Dir, _ = os.Getwd()
	}
	switch dir := c.command.Dir; {
	case dir == "":
		c.command.Dir = sandbox.Home
	case c.mayWriteIn(dir, rules):
	case contains(dir, homeFolder()):
		c.warnOfScratch(dir)
	default:
		rules.ReadPaths = []string{dir}
	}
	if at := slices.IndexFunc(paths, isOwnCode); at >= 0 {
		c.warnOfScratch("the project of " + paths[at].Path)
	}
	if rules.ReadPaths != nil || rules.WritePaths != nil {
		c.command.Sandbox = &mcpclient.Sandbox{Rules: rules}
	}
	return nil
}

// isOwnCode reports whether a path is the script or the project of a server that was not installed as a package.
func isOwnCode(path mcpconfig.Path) bool {
	isCode := path.Name == "--directory" || path.Name == "--project" || slices.Contains(scriptExtensions, filepath.Ext(path.Path))
	return path.IsArgument && isCode && !strings.Contains(path.Path, "/node_modules/")
}

func (c *candidate) warnOfScratch(place string) {
	c.notef("what it writes in %s may not be kept; if it has data there, add that folder to its write_paths", place)
}

// mayWriteIn reports whether a folder is inside one that the server's rules or arguments make writable.
func (c *candidate) mayWriteIn(folder string, rules sandbox.Rules) bool {
	writable := slices.Clone(rules.WritePaths)
	for _, path := range c.target.Paths {
		if path.IsArgument {
			writable = append(writable, path.Path)
		}
	}
	return slices.ContainsFunc(writable, func(above string) bool { return contains(above, folder) })
}

// dataFolderOf returns the folder in which a server must be able to write to keep its data at a path, or "" if the path
// does not look like data. For a file that is its folder, because files are replaced by renaming, and databases keep
// journals beside them.
func dataFolderOf(path mcpconfig.Path) string {
	extension := filepath.Ext(path.Path)
	isNamedAsData := slices.ContainsFunc(secretlike.Words(path.Name), func(word string) bool { return slices.Contains(dataWords, word) })
	switch {
	case strings.HasPrefix(path.Path, "/dev/") || secretlike.Name(path.Name):
		return ""
	case isNamedAsData && (isFolder(path.Path) || (extension == "" && !exists(path.Path))):
		return path.Path
	case isNamedAsData || slices.Contains(dataExtensions, extension):
		return filepath.Dir(path.Path)
	default:
		return ""
	}
}

// prepareData creates the folders that a server's sandbox lists, and copies its memory if that has to move.
func (c *candidate) prepareData() error {
	for _, folder := range cmp.Or(c.command.Sandbox, new(mcpclient.Sandbox)).WritePaths {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return fmt.Errorf("%s needs a folder for its data; --only imports the other servers: %w", c.ServerID, err)
		}
	}
	return c.copyMemory()
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// contains reports whether a path is a folder, or is inside it. Both are clean and absolute.
func contains(folder, path string) bool {
	return folder == "/" || strings.HasPrefix(path+"/", folder+"/")
}

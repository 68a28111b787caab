package mcpimport

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// The official memory server keeps its data beside its own code, unless memoryVariable is an absolute path. No sandbox
// keeps what a server writes there.
const (
	memoryVariable = "MEMORY_FILE_PATH"
	memoryCode     = "node_modules/@modelcontextprotocol/server-memory/dist"
)

func isMemoryServer(command *mcpclient.Command) bool {
	return slices.ContainsFunc(command.Command, func(word string) bool {
		return strings.Contains(word, "@modelcontextprotocol/server-memory") || filepath.Base(word) == "mcp-server-memory"
	})
}

// placeMemory gives the memory server a file that is kept, and returns the paths that it then uses. A server without data
// gets a file in its home, so each tenant has its own. Data from beside its code is copied to a folder of the user's.
func (im *importer) placeMemory(c *candidate) []mcpconfig.Path {
	names := []string{"memory.jsonl", "memory.json"}
	for i, entry := range c.command.Env {
		if name, isSet := strings.CutPrefix(entry, memoryVariable+"="); isSet {
			if filepath.IsAbs(name) || strings.Contains(name, "${") {
				return c.target.Paths
			}
			if name != "" {
				names = []string{name}
			}
			c.command.Env = slices.Delete(slices.Clone(c.command.Env), i, i+1)
			break
		}
	}
	c.oldMemory = findMemory(c.command, names)
	if c.oldMemory == "" {
		c.command.Env = append(c.command.Env, memoryVariable+"="+sandbox.Home+"/memory.jsonl")
		c.notef("no earlier memory was found; each tenant's is kept under %s", im.settings.MCPHomes())
		return nil
	}
	state := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(homeFolder(), ".local", "state"))
	settings, _ := filepath.Abs(im.settings.File) // It only keeps the copies of two Remits apart.
	sum := sha256.Sum256([]byte(settings))
	c.newMemory = filepath.Join(state, "remit", fmt.Sprintf("%s-%x", c.ServerID, sum[:4]), "memory.jsonl")
	c.command.Env = append(c.command.Env, memoryVariable+"="+c.newMemory)
	c.notef("its memory is copied from %s to %s", c.oldMemory, c.newMemory)
	return []mcpconfig.Path{{Name: memoryVariable, Path: c.newMemory}}
}

// findMemory returns the newest file with one of the names beside an installed copy of the server, or "".
func findMemory(command *mcpclient.Command, names []string) (newest string) {
	cache := cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(homeFolder(), ".npm"))
	folders, _ := filepath.Glob(filepath.Join(cache, "_npx", "*", memoryCode)) // A pattern that is invalid matches nothing.
	for dir := command.Dir; dir != filepath.Dir(dir) && dir != ""; dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, memoryCode))
	}
	for _, word := range command.Command {
		if program, err := exec.LookPath(word); err == nil {
			word = program
			folders = append(folders, filepath.Join(filepath.Dir(program), "..", "lib", memoryCode))
		}
		if script, err := filepath.EvalSymlinks(word); err == nil && strings.Contains(script, memoryCode) {
			folders = []string{filepath.Dir(script)} // The command names its copy, so the data of others is not its own.
			break
		}
	}
	var newestTime time.Time
	for _, folder := range folders {
		for _, name := range names {
			info, err := os.Stat(filepath.Join(folder, name)) //nolint:gosec // the user's own configuration names the folder
			if err == nil && info.ModTime().After(newestTime) {
				newest = filepath.Join(folder, name)
				newestTime = info.ModTime()
			}
		}
	}
	return newest
}

// copyMemory never replaces a copy, which the server may have added to.
func (c *candidate) copyMemory() error {
	if c.oldMemory == "" || exists(c.newMemory) {
		return nil
	}
	content, err := os.ReadFile(c.oldMemory)
	if err != nil {
		return err
	}
	return cmdutil.WriteFile(c.newMemory, content, 0o600)
}

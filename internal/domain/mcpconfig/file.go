package mcpconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes limits a client's file. Claude Code's can be large, because it also holds that program's state.
	//remit:limit MCP and hooks | bytes | A client's file, for `remit mcp import`
	MaxBytes = 64 << 20
	// MaxServers limits the servers in one file.
	//remit:limit MCP and hooks | count | Servers in a client's file, for `remit mcp import`
	MaxServers = 1000
	// maxBrackets limits how many objects and lists a file has, and with that how deeply the parsers recurse.
	//remit:limit MCP and hooks | count | Opening brackets in a client's file, for `remit mcp import`
	maxBrackets = 500_000
	// maxIDLength limits the characters that an id takes from a server's name.
	maxIDLength = 40
)

// Client is a program that uses MCP servers.
type Client string

// The clients whose files can be read.
const (
	ClaudeCode    Client = "Claude Code"
	ClaudeDesktop Client = "Claude Desktop"
	Cursor        Client = "Cursor"
	VSCode        Client = "VS Code"
	Codex         Client = "Codex"
)

// File is a client's configuration.
type File struct {
	Client  Client
	Servers []*Server
	root    object
	// inputs are the values that VS Code asks its user for.
	inputs []any
}

// Server is one of the servers in a File.
type Server struct {
	// Name is what the client calls the server, and ID is that name as a server_id, unique in the File.
	Name, ID string
	// Project is the folder that the client starts the server in, or "" if it starts it in any that it has open.
	Project  string
	Disabled bool

	entry object
	// list is the object that the entry is a member of.
	list object
}

var (
	codexTable  = regexp.MustCompile(`(?m)^\s*\[?mcp_servers[.\] =]`)
	invalidInID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// Read finds the servers in a client's file. The file's absolute path says which client and which project it is for.
// home is the user's home folder. An error never quotes a value from the file.
func Read(path string, content []byte, home string) (*File, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	switch {
	case err != nil:
		return nil, err
	case len(content) > MaxBytes || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxBrackets:
		return nil, fmt.Errorf("it has more than %d MiB, or more than %d objects and lists", MaxBytes>>20, maxBrackets)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty")
	}

	f := &File{Client: clientOf(path, text)}
	if f.Client == Codex {
		f.root, err = decodeTOML(text)
	} else {
		f.root, err = decodeJSON(text)
	}
	if err != nil {
		return nil, err
	}
	f.findServers(path, home)
	switch {
	case len(f.Servers) == 0:
		return nil, errors.New("it lists no MCP servers under mcpServers, servers, mcp.servers or mcp_servers")
	case len(f.Servers) > MaxServers:
		return nil, fmt.Errorf("it lists more than %d servers", MaxServers)
	}
	f.assignIDs()
	return f, nil
}

// clientOf tells all clients apart but VS Code, which findServers knows by where its servers are.
func clientOf(path string, text []byte) Client {
	switch {
	case strings.EqualFold(filepath.Ext(path), ".toml") || codexTable.Match(text):
		return Codex
	case strings.Contains(filepath.Base(path), "claude_desktop"):
		return ClaudeDesktop
	case filepath.Base(filepath.Dir(path)) == ".cursor" || bytes.Contains(text, []byte("${env:")):
		return Cursor
	default:
		return ClaudeCode
	}
}

func (f *File) findServers(path, home string) {
	project := f.projectOf(path, home)
	f.add(objectAt(f.root, "mcpServers"), project, nil)
	f.add(objectAt(f.root, "mcp_servers"), project, nil)

	// ~/.claude.json also has the servers of each project.
	projects := objectAt(f.root, "projects")
	for _, folder := range slices.Sorted(maps.Keys(projects)) {
		settings := objectAt(projects, folder)
		f.add(objectAt(settings, "mcpServers"), folder, textsOf(settings["disabledMcpServers"]))
	}

	// VS Code has them in mcp.json, in settings.json, or in the settings of a workspace.
	settings := objectAt(f.root, "settings")
	for _, parent := range []object{f.root, objectAt(f.root, "mcp"), objectAt(settings, "mcp"), settings} {
		for _, name := range []string{"servers", "mcp.servers"} {
			if list := objectAt(parent, name); list != nil && f.Client != Codex {
				f.Client = VSCode
				f.inputs, _ = parent[strings.Replace(name, "servers", "inputs", 1)].([]any)
				f.add(list, project, nil)
			}
		}
	}
}

// projectOf returns the folder of the project that a file belongs to, or "" if the file is for all of a user's.
func (f *File) projectOf(path, home string) string {
	folder := filepath.Dir(path)
	if slices.Contains([]string{".vscode", ".cursor", ".codex", ".claude"}, filepath.Base(folder)) {
		folder = filepath.Dir(folder)
	}
	if workspace, _ := f.root["folders"].([]any); len(workspace) > 0 {
		return absolute(textOf(objectAt(workspace[0])["path"]), folder)
	}
	isProfile := filepath.Base(folder) == "User" || strings.Contains(folder, "/User/profiles/")
	if folder == home || isProfile || f.Client == ClaudeDesktop || filepath.Base(path) == ".claude.json" {
		return ""
	}
	return folder
}

func absolute(path, folder string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

func (f *File) add(list object, project string, disabled []string) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		entry := objectAt(list, name)
		isOff := entry["disabled"] == true || entry["enabled"] == false || slices.Contains(disabled, name)
		f.Servers = append(f.Servers, &Server{Name: name, Project: project, Disabled: isOff, entry: entry, list: list})
	}
}

func (f *File) assignIDs() {
	taken := map[string]bool{}
	for _, server := range f.Servers {
		wanted := fmt.Sprintf("%.*s", maxIDLength, invalidInID.ReplaceAllString(server.Name, "-"))
		wanted = cmp.Or(strings.Trim(wanted, "-_"), "server")
		server.ID = wanted
		for n := 2; taken[server.ID]; n++ {
			server.ID = fmt.Sprint(wanted, "-", n)
		}
		taken[server.ID] = true
	}
}

// IsRemit reports whether the entry leads to Remit itself, whose MCP endpoint is at the given URL.
func (s *Server) IsRemit(endpoint string) bool {
	address := strings.Replace(strings.TrimRight(s.address(), "/"), "//localhost:", "//127.0.0.1:", 1)
	arguments := strings.Join(textsOf(s.entry["args"]), " ")
	return address == strings.Replace(endpoint, "//localhost:", "//127.0.0.1:", 1) ||
		(programName(textOf(s.entry["command"])) == "remit" && strings.HasPrefix(arguments, "mcp stdio")) ||
		strings.Contains(fmt.Sprint(s.entry), "REMIT_KEY")
}

func (s *Server) address() string {
	return cmp.Or(textOf(s.entry["url"]), textOf(s.entry["serverUrl"]), textOf(s.entry["httpUrl"]))
}

// IsToolOff reports whether the client's settings turn off one of the server's tools.
func (s *Server) IsToolOff(name string) bool {
	enabled := textsOf(s.entry["enabled_tools"])
	disabled := slices.Concat(textsOf(s.entry["disabled_tools"]), textsOf(s.entry["disabledTools"]))
	return slices.Contains(disabled, name) || (enabled != nil && !slices.Contains(enabled, name))
}

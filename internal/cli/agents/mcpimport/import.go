package mcpimport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/subosito/gotenv"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
	"github.com/remit-gateway/remit/internal/domain/mcpentry"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// maxAtOnce limits how many servers are started or asked at the same time.
const maxAtOnce = 4

type importer struct {
	*options
	remit    mcpconfig.Remit
	policies *policyadd.Target
	settings *settingsFile
	// progress is told of each program before it runs.
	progress io.Writer
}

// candidate is a server of the client's on its way into Remit.
type candidate struct {
	*serverReport
	source *mcpconfig.Server
	target *mcpconfig.Target
	entry  policy.MCPServer
	// command is nil for a remote server. isNewCommand is set if the settings lack it.
	command      *mcpclient.Command
	isNewCommand bool
	// oldMemory is a file with the server's data that must be copied to newMemory, or "".
	oldMemory, newMemory string
	tools, prompts       []api.MCPDefinition
}

func newImporter(ctx context.Context, o *options, remit mcpconfig.Remit, progress io.Writer) (*importer, error) {
	settings, err := openSettings(o.settingsFile)
	if err != nil {
		return nil, err
	}
	policies, err := o.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &importer{options: o, remit: remit, policies: policies, settings: settings, progress: progress}, nil
}

func (im *importer) run(ctx context.Context, file *mcpconfig.File) (*report, error) {
	translator := im.newTranslator()
	var candidates []*candidate
	for _, server := range file.Servers {
		candidates = append(candidates, im.plan(translator, file, server))
	}
	var probes errgroup.Group
	probes.SetLimit(maxAtOnce)
	for _, c := range candidates {
		if c.Status == imported {
			im.announce(c)
			probes.Go(func() error {
				c.failIf(im.probe(ctx, c))
				return nil
			})
		}
	}
	if err := cmp.Or(probes.Wait(), ctx.Err()); err != nil {
		return nil, err
	}

	entries := im.entries(candidates)
	if err := im.policies.Check(entries); err != nil {
		return nil, err
	}
	// The commands go first, so that a server never is in force without its command.
	r := &report{Client: file.Client, SettingsFile: im.settings.File}
	var err error
	r.CommandsAdded, err = im.addCommands(candidates)
	if err != nil {
		return nil, err
	}
	r.Policy, err = im.policies.Add(ctx, entries)
	if err != nil {
		return nil, err
	}
	if r.Policy.Applied != nil && !im.DryRun {
		im.verify(ctx, candidates)
	}
	return r, im.finish(r, file, candidates)
}

func (im *importer) newTranslator() *mcpconfig.Translator {
	workingDir, _ := os.Getwd() // Without one, a relative path is reported as missing.
	translator := &mcpconfig.Translator{
		Home: homeFolder(), WorkingDir: workingDir, Getenv: os.Getenv, Exists: exists, ReadEnvFile: readEnvFile,
		Plain: im.plain, Taken: map[string]bool{},
	}
	for _, binding := range slices.Concat(im.policies.File.Bindings(), im.policies.InForce.Bindings()) {
		translator.Taken[binding.Subject] = true
	}
	return translator
}

func readEnvFile(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// The parser would fill in $NAME from this process's environment, which the clients do not do.
	const dollar = "\uE002"
	variables, err := gotenv.StrictParse(bytes.NewReader(bytes.ReplaceAll(content, []byte("$"), []byte(dollar))))
	if err != nil {
		return nil, fmt.Errorf("%s has a line that is not NAME=value", path) // The parser's own error quotes that line.
	}
	for name, value := range variables {
		variables[name] = strings.ReplaceAll(value, dollar, "$")
	}
	return variables, nil
}

// plan decides what to do with a server, without starting it.
func (im *importer) plan(translator *mcpconfig.Translator, file *mcpconfig.File, server *mcpconfig.Server) *candidate {
	c := &candidate{source: server, serverReport: &serverReport{Name: server.Name, ServerID: server.ID, Status: imported}}
	switch {
	case server.IsRemit(im.remit.URL + "/mcp"):
		return c.set(skipped, "it is Remit itself")
	case im.only != nil && !isNamed(server, im.only...):
		return c.set(skipped, "--only does not name it")
	case server.Disabled:
		return c.set(skipped, "it is turned off in the client")
	}

	inFile, inForce := findServer(im.policies.File, server.ID), findServer(im.policies.InForce, server.ID)
	known := cmp.Or(inFile, inForce)
	if known != nil { // The names of its own secrets are free for it, so that it is translated as it was before.
		for _, variable := range known.SecretVariablesFor("") {
			delete(translator.Taken, variable)
			defer func() { translator.Taken[variable] = true }()
		}
	}
	var err error
	c.target, err = translator.Translate(file, server)
	if c.failIf(err) {
		return c
	}
	c.entry = im.serverEntry(c)
	written := im.settings.command(server.ID)
	if !c.matches(known, written) {
		return c.set(skipped, "Remit keeps the other command or url that it has under this id; if this is another server, rename it")
	}
	c.command = written
	if c.target.Command != nil && written == nil {
		c.isNewCommand = true
		if c.failIf(im.confine(c)) {
			return c
		}
	}

	// A known server is not asked again: a person may have removed or edited its tools, and a changed one needs a review.
	switch {
	case known == nil:
		return c
	case inFile == nil:
		return c.set(unchanged, "it is in the policy in force, though not in "+im.policies.Path+"; remit policy prints its entries")
	case inForce == nil && im.policies.Remit != nil:
		return c.set(unchanged, "it is in the policy file already; remit apply puts it in force")
	default:
		return c.set(unchanged, "it is in the policy already; remit mcp review "+server.ID+" shows its new and changed tools")
	}
}

func findServer(document *policy.Document, id string) *policy.MCPServer {
	at := slices.IndexFunc(document.MCPServers, func(server policy.MCPServer) bool { return server.ServerID == id })
	if at < 0 {
		return nil
	}
	return &document.MCPServers[at]
}

// matches reports whether the entry and the command that Remit has under the server's id, if any, are of this server.
func (c *candidate) matches(entry *policy.MCPServer, command *mcpclient.Command) bool {
	return (entry == nil || entry.URL == c.target.URL) && (command == nil || slices.Equal(command.Command, c.target.Command))
}

func (im *importer) serverEntry(c *candidate) policy.MCPServer {
	entry := policy.MCPServer{
		ServerID: c.ServerID, URL: c.target.URL, OwnerTeam: im.Owner, Headers: c.target.Headers, Credential: c.target.Bearer,
		Defaults: &policy.ToolDefaults{CostPerCallUSD: new(api.USD), DefaultTimeoutMS: c.target.TimeoutMS},
	}
	if entry.Credential != "" {
		entry.Auth = policy.AuthBearer
	}
	for _, secret := range c.target.Secrets {
		if secret.Credential != entry.Credential {
			entry.Credentials = append(entry.Credentials, secret.Credential)
		}
	}
	return entry
}

// entries returns the policy's entries for the servers that have answered. A server whose entries would make the policy
// invalid fails alone.
func (im *importer) entries(candidates []*candidate) *policy.Document {
	proposer := mcpentry.NewProposer(im.policies.File, im.policies.InForce)
	all := new(policy.Document)
	for _, c := range candidates {
		if c.Status != imported {
			continue
		}
		own := &policy.Document{MCPServers: []policy.MCPServer{c.entry}}
		for _, definition := range c.tools {
			tool := proposer.Tool(&c.entry, definition)
			if c.source.IsToolOff(definition.Name) {
				tool.Enabled = new(false)
				tool.AllowedTenants = policy.AllowList{} // observing would let a tool through that is only turned off
			}
			own.Tools = append(own.Tools, tool)
		}
		for _, definition := range c.prompts {
			own.Tools = append(own.Tools, proposer.Prompt(&c.entry, definition))
		}
		if c.failIf(im.policies.Check(own)) {
			continue
		}
		c.list(own.Tools)
		all.MCPServers = append(all.MCPServers, c.entry)
		all.Tools = append(all.Tools, own.Tools...)
	}
	return all
}

// addCommands writes the commands that the settings lack, and returns their servers' ids.
func (im *importer) addCommands(candidates []*candidate) (ids []string, err error) {
	var commands []mcpclient.Command
	for _, c := range candidates {
		if !c.isInRemit() || !c.isNewCommand {
			continue
		}
		commands = append(commands, *c.command)
		ids = append(ids, c.ServerID)
		if !im.DryRun {
			err = errors.Join(err, c.prepareData())
		}
	}
	if err != nil || commands == nil {
		return nil, err
	}
	return ids, im.settings.add(commands, im.DryRun)
}

// finish completes the report with the servers, and with the client's new configuration.
func (im *importer) finish(r *report, file *mcpconfig.File, candidates []*candidate) (err error) {
	var replaced []*mcpconfig.Server
	for _, c := range candidates {
		r.Servers = append(r.Servers, c.serverReport)
		if !c.isInRemit() {
			c.Notes = nil
			continue
		}
		replaced = append(replaced, c.source)
		if c.isNewCommand { // One that a person has written may hold a secret.
			c.Command = c.command
		}
		for _, secret := range c.target.Secrets {
			c.Secrets = append(c.Secrets, secretReport{Variable: secret.Variable(), From: secret.Place})
		}
	}
	if replaced == nil {
		return nil
	}
	r.ClientConfig, err = file.Rewrite(replaced, im.remit, exists)
	if err != nil || im.output == "" || im.DryRun {
		return err
	}
	r.ClientFile = im.output
	return cmdutil.WriteFile(im.output, []byte(r.ClientConfig), 0o600)
}

package mcpimport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// status is what became of a server.
type status string

const (
	imported status = "imported"
	// unchanged is for a server that Remit had already.
	unchanged status = "unchanged"
	skipped   status = "skipped"
	failed    status = "failed"
)

// report is the outcome of an import, and what --json prints.
type report struct {
	Client  mcpconfig.Client  `json:"client"`
	Servers []*serverReport   `json:"servers"`
	Policy  *policyadd.Result `json:"policy"`
	// CommandsAdded has the ids of the servers whose commands are new to SettingsFile.
	CommandsAdded []string `json:"commands_added"`
	SettingsFile  string   `json:"settings_file"`
	// ClientConfig is empty if Remit has none of the servers. ClientFile is where --output has put it.
	ClientConfig string `json:"client_config,omitempty"`
	ClientFile   string `json:"client_file,omitempty"`
}

type serverReport struct {
	Name     string `json:"name"`
	ServerID string `json:"server_id"`
	Status   status `json:"status"`
	// Cause explains every status but imported.
	Cause string `json:"cause,omitempty"`
	// NotReady says why the running Remit cannot use an imported server yet.
	NotReady string             `json:"not_ready,omitempty"`
	Command  *mcpclient.Command `json:"command,omitzero"`
	// These have the ids of the new entries under tools. Each is in one of them.
	ReadOnly      []string `json:"read_only,omitempty"`
	NeedsApproval []string `json:"needs_approval,omitempty"`
	TurnedOff     []string `json:"turned_off,omitempty"`
	Prompts       []string `json:"prompts,omitempty"`

	Secrets []secretReport `json:"secrets,omitempty"`
	Notes   []string       `json:"notes,omitempty"`
}

type secretReport struct {
	Variable string `json:"variable"`
	// From says where the value is in the client's file.
	From string `json:"from"`
}

func (c *candidate) set(status status, cause string) *candidate {
	c.Status = status
	c.Cause = cause
	return c
}

// failIf marks the server as failed if there is an error, and reports whether there is.
func (c *candidate) failIf(err error) bool {
	if err != nil {
		c.set(failed, strings.Join(strings.Fields(err.Error()), " "))
	}
	return err != nil
}

func (s *serverReport) isInRemit() bool { return s.Status == imported || s.Status == unchanged }

func (s *serverReport) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *serverReport) list(entries []policy.Tool) {
	for _, entry := range entries {
		switch {
		case entry.MCPPrompt != "":
			s.Prompts = append(s.Prompts, entry.ToolID)
		case entry.Enabled != nil:
			s.TurnedOff = append(s.TurnedOff, entry.ToolID)
		case entry.RiskTier == policy.ReadOnly:
			s.ReadOnly = append(s.ReadOnly, entry.ToolID)
		default:
			s.NeedsApproval = append(s.NeedsApproval, entry.ToolID)
		}
	}
}

// err returns the error that the command ends with, after the report has been shown.
func (r *report) err() error {
	if slices.ContainsFunc(r.Servers, func(server *serverReport) bool { return server.Status == failed }) {
		return &cmdutil.ExitError{Code: 1}
	}
	return r.Policy.Err()
}

func (r *report) show(command *cobra.Command) error {
	return cmdutil.Show(command, r, func(out *cmdutil.Output) {
		for _, server := range r.Servers {
			server.print(out)
		}
		out.Linef("")
		r.printCommands(out)
		r.Policy.Print(out)
		r.printSecrets(out)
		r.printClientConfig(out)
	})
}

func (s *serverReport) print(out *cmdutil.Output) {
	if s.Status == imported {
		out.Linef("%s: imported, with %s", s.ServerID, preview.Count(len(s.ReadOnly)+len(s.NeedsApproval)+len(s.TurnedOff), "tool"))
	} else {
		out.Linef("%s: %s: %s", s.ServerID, s.Status, s.Cause)
	}
	printIDs := func(label string, ids []string) {
		if ids != nil {
			out.Linef("  %s: %s", label, strings.ReplaceAll(strings.Join(ids, ", "), s.ServerID+".", ""))
		}
	}
	printIDs("read_only on the server's own word, so review these", s.ReadOnly)
	printIDs("need approval", s.NeedsApproval)
	printIDs("turned off as in the client", s.TurnedOff)
	printIDs("prompts", s.Prompts)
	for _, note := range s.Notes {
		out.Linef("  note: %s", note)
	}
	if s.NotReady != "" {
		out.Linef("  warning: it does not work through Remit yet: %s", s.NotReady)
	}
}

func (r *report) printCommands(out *cmdutil.Output) {
	switch {
	case r.CommandsAdded == nil:
	case r.Policy.DryRun:
		out.Linef("This would be added to %s:", r.SettingsFile)
		out.Linef("%s:", commandsSetting)
		for _, server := range r.Servers {
			if server.Command != nil {
				line, _ := yamledit.Line(server.Command) // The editor has already written the same command.
				out.Linef("  - %s", line)
			}
		}
	default:
		out.Linef("Added to %s: the commands of %s.", r.SettingsFile, strings.Join(r.CommandsAdded, ", "))
	}
}

func (r *report) printSecrets(out *cmdutil.Output) {
	if !slices.ContainsFunc(r.Servers, func(server *serverReport) bool { return server.Secrets != nil }) {
		return
	}
	out.Linef("")
	out.Linef("Set these variables where Remit runs, and restart it. Their values were not written anywhere.")
	out.Row("VARIABLE", "SERVER", "ITS VALUE IS")
	for _, server := range r.Servers {
		for _, secret := range server.Secrets {
			out.Row(secret.Variable, server.ServerID, secret.From)
		}
	}
}

func (r *report) printClientConfig(out *cmdutil.Output) {
	if r.ClientConfig == "" {
		return
	}
	out.Linef("")
	if strings.Contains(r.ClientConfig, mcpconfig.Hidden) {
		out.Linef("The new configuration has %s for each other value that may be a secret.", mcpconfig.Hidden)
	}
	out.Linef("Give the client a key from remit key create, as REMIT_KEY. Keep the old file until Remit has its secrets.")
	if r.ClientFile != "" {
		out.Linef("The new configuration for %s, without its comments, is in %s.", r.Client, r.ClientFile)
		return
	}
	out.Linef("This is the new configuration for %s, without its comments:", r.Client)
	out.Linef("")
	for line := range strings.Lines(r.ClientConfig) {
		out.Linef("%s", strings.TrimSuffix(line, "\n"))
	}
}

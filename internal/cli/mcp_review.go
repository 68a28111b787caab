package cli

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func mcpReviewCommand() *cobra.Command {
	command := &cobra.Command{Use: "review SERVER", Short: "Show what an MCP server offers, what has changed, and the policy entries that would pin it", Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", "whose credential to ask with")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.MCPReview, error) {
		return remit.ReviewMCPServer(ctx, args[0], *tenant)
	}, printReview)
}

func printReview(out *output, review *api.MCPReview) {
	out.linef("%s reports version %q. Its owner is %s.", review.ServerID, review.Version, review.OwnerTeam)
	for _, warning := range review.Warnings {
		out.linef("warning: %s", warning)
	}
	for _, toolID := range review.Missing {
		out.linef("warning: %s is in the policy, and not on the server", toolID)
	}
	kinds, lists := []string{"tool", "prompt"}, [][]api.MCPDefinition{review.Items, review.Prompts}
	each := func(status api.PinStatus, visit func(kind string, item *api.MCPDefinition)) {
		for i, items := range lists {
			for _, item := range items {
				if status == "" || item.Status == status {
					visit(kinds[i], &item)
				}
			}
		}
	}
	out.row("KIND", "NAME", "STATUS", "TOOL ID", "SCHEMA HASH")
	each("", func(kind string, item *api.MCPDefinition) {
		out.row(kind, item.Name, item.Status, item.ToolID, item.SchemaHash)
	})
	each(api.PinChanged, func(_ string, item *api.MCPDefinition) {
		out.linef("")
		out.linef("# %s has changed, and is blocked.", item.ToolID)
		if item.Pinned == nil {
			out.linef("# Remit has never seen what it is pinned to, so this is all of it.")
		}
		printDifference(out, item.Pinned, item.Definition)
		out.linef("# To accept that, put this in its entry:")
		out.linef("    schema_hash: %s", item.SchemaHash)
	})
	each(api.PinUnreviewed, func(kind string, item *api.MCPDefinition) {
		out.linef("")
		out.linef("# %s is off. Models would read all of this:", item.Name)
		printDifference(out, nil, item.Definition)
		out.linef("# To turn it on, check its risk tier and price, and put this under tools:")
		printEntry(out, review, kind, item)
	})
}

// printDifference prints comments, so that the output can be pasted as it is.
func printDifference(out *output, before, after json.RawMessage) {
	old, now := map[string]string{}, map[string]string{}
	flatten(old, "", before)
	flatten(now, "", after)
	all := maps.Clone(old)
	maps.Copy(all, now)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if old[path] != now[path] && old[path] != "" {
			out.linef("#   - %s: %s", path, old[path])
		}
		if old[path] != now[path] && now[path] != "" {
			out.linef("#   + %s: %s", path, now[path])
		}
	}
}

var plainKey = regexp.MustCompile(`^[\w$-]+$`)

// flatten notes each value that is no object with members, by its path.
func flatten(values map[string]string, path string, value json.RawMessage) {
	members := preview.Members(value)
	if len(members) == 0 && value != nil {
		compact := jsontext.Value(slices.Clone(value))
		_ = compact.Compact() // it has been read as JSON
		values[path] = string(compact)
	}
	for name, member := range members {
		if !plainKey.MatchString(name) {
			name = quoted(name)
		}
		flatten(values, strings.TrimPrefix(path+"."+name, "."), member)
	}
}

// quoted is a string in JSON, and so in YAML.
func quoted(text string) string {
	encoded, _ := jsonv2.Marshal(text, jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}

var unfitForToolID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// printEntry suggests a tier by the server's own word, and the safer one without it.
func printEntry(out *output, review *api.MCPReview, kind string, item *api.MCPDefinition) {
	var said struct {
		Annotations struct {
			ReadOnly bool `json:"readOnlyHint"`
		} `json:"annotations"`
	}
	_ = jsonv2.Unmarshal(item.Definition, &said) // a hint of another type is none
	toolID := unfitForToolID.ReplaceAllString(review.ServerID, "_") + "." + unfitForToolID.ReplaceAllString(item.Name, "_")
	if kind == "prompt" {
		toolID += "_prompt"
	}
	out.linef("  - tool_id: %s", toolID)
	out.linef("    owner_team: %s", quoted(review.OwnerTeam))
	out.linef("    execution_type: mcp")
	out.linef("    mcp_server: %s", quoted(review.ServerID))
	if toolID != review.ServerID+"."+item.Name {
		out.linef("    mcp_%s: %s", kind, quoted(item.Name))
	}
	out.linef("    schema_hash: %s", item.SchemaHash)
	out.linef("    cost_per_call_usd: 0")
	if kind == "prompt" || said.Annotations.ReadOnly {
		out.linef("    risk_tier: read_only")
		return
	}
	out.linef("    risk_tier: irreversible_write")
	out.linef("    summary: %s", quoted("Call "+toolID))
	out.linef("    rollback_owner: %s", quoted(review.OwnerTeam))
}

package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func accessCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "access",
		Short: "Show who could call a tool, or what could be done in a person's name",
		Long: `Show who could call a tool, or what could be done in a person's name, by the policy, keys and freezes in force.

The answer comes from the checks that decide real calls. Limits and flows can still stop a call that it lists.`,
		Example: "  remit access --tool billing.refund\n  remit access --user ana@example.com",
	}
	var first client.Page
	flags := command.Flags()
	flags.SortFlags = false
	tool := flags.String("tool", "", "id of the tool")
	user := flags.String("user", "", "name of the person")
	flags.StringVar(&first.Tenant, "tenant", "", "show only this tenant")
	flags.IntVar(&first.Limit, "limit", api.MaxPageSize, "maximum number of keys, roles and rules, or 0 for all")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Access, error) {
		if (*tool == "") == (*user == "") {
			return nil, errors.New("give either --tool or --user")
		}
		return fetchAccess(first, func(page client.Page) (*api.Access, error) {
			if *tool != "" {
				return remit.ToolAccess(ctx, *tool, page)
			}
			return remit.UserAccess(ctx, *user, page)
		})
	}, printAccess)
}

// fetchAccess joins the pages of an answer into one.
func fetchAccess(first client.Page, fetch func(client.Page) (*api.Access, error)) (whole *api.Access, err error) {
	paths, err := cmdutil.FetchPages(first, func(page client.Page) (*api.List[api.AccessPath], error) {
		part, err := fetch(page)
		if err != nil {
			return nil, err
		}
		whole = cmp.Or(whole, part)
		return &api.List[api.AccessPath]{Items: part.Items, NextCursor: part.NextCursor}, nil
	})
	if err != nil {
		return nil, err
	}
	whole.Items, whole.NextCursor = paths.Items, paths.NextCursor
	return whole, nil
}

func printAccess(out *cmdutil.Output, answer *api.Access) {
	if answer.Tool != "" {
		printToolAccess(out, answer)
	} else {
		printUserAccess(out, answer)
	}
	if answer.NextCursor != nil {
		out.Linef("There may be more; --limit 0 shows all.")
	}
}

func printToolAccess(out *cmdutil.Output, answer *api.Access) {
	if len(answer.Items) == 0 {
		out.Linef("No role, rule or key that this key can see could call %s.", answer.Tool)
		return
	}
	out.Row("KIND", "TENANT", "ROLE", "KEY OR RULE", "RESULT", "TERMS", "WHO")
	for _, path := range answer.Items {
		out.Row(path.Kind, path.Tenant, path.Roles(), path.Origin(), path.Reach.Result, strings.Join(path.Reach.Terms(), "; "), path.Who())
	}
}

func printUserAccess(out *cmdutil.Output, answer *api.Access) {
	field := func(label, value string) {
		if value != "" {
			out.Row("  "+label, value)
		}
	}
	if len(answer.Items) == 0 {
		out.Linef("No rule or key that this key can see could act in the name of %s.", answer.User)
	}
	for _, path := range answer.Items {
		out.Linef("%s %s, in %s", path.Kind, path.Origin(), cmp.Or(path.Tenant, "all tenants"))
		field("who", path.Who())
		field("role", path.Roles())
		if path.Kind == api.AccessKeyCreator {
			field("could", "create a key that states "+answer.User+", with up to: "+strings.Join(path.Scopes, " "))
			continue
		}
		printReaches(field, "tools", path.Tools)
		printReaches(field, "models", path.Models)
		if path.LeftOut > 0 {
			field("and", fmt.Sprint(path.LeftOut, " more tools and models"))
		}
		if path.ObservesUnlisted {
			field("observed", "can also call tools and models that the policy does not list")
		}
		field("scopes", strings.Join(path.Scopes, " "))
		field("approves under", strings.Join(path.Approves, ", "))
		field("confirms under", strings.Join(path.Confirms, ", "))
	}
	printPerson(out, field, answer)
}

// printReaches prints what is simply allowed in one line, and each of the others in a line of its own.
func printReaches(field func(label, value string), label string, reaches []api.Reach) {
	var allowed, others []string
	for _, reached := range reaches {
		if terms := reached.Terms(); reached.Result == api.ReachAllowed && terms == nil {
			allowed = append(allowed, reached.ID)
		} else {
			others = append(others, reached.ID+": "+strings.Join(append([]string{string(reached.Result)}, terms...), "; "))
		}
	}
	field(label, strings.Join(allowed, " "))
	for _, line := range others {
		field(strings.TrimSuffix(label, "s"), line)
	}
}

func printPerson(out *cmdutil.Output, field func(label, value string), answer *api.Access) {
	person := answer.Person
	if person == nil {
		return
	}
	if len(person.Approves)+len(person.Confirms)+len(person.Standing)+len(person.Connections) > 0 {
		out.Linef("%s, with any key", answer.User)
	}
	field("approves under", strings.Join(person.Approves, ", "))
	field("confirms under", strings.Join(person.Confirms, ", "))
	field("in Slack as", person.SlackUserID)
	for _, standing := range person.Standing {
		field("standing approval", fmt.Sprintf("%s: %d more calls of %s for %s in the run %s of %s, approved by %s",
			standing.ApprovalID, standing.CallsLeft, standing.Tool, cmp.Or(standing.Source.Label(standing.User), "no user"),
			standing.RunID, standing.Tenant, strings.Join(standing.Approvers(), " and ")))
	}
	for _, connection := range person.Connections {
		field("connected to", connection.Server+", in "+connection.Tenant)
	}
	for _, unknown := range person.Unknown {
		out.Linef("Note: %s", unknown)
	}
}

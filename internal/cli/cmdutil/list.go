package cmdutil

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

// List describes a command that prints one of the API's paged lists.
type List[Item any] struct {
	// DefaultLimit is the number of items shown without --limit. Zero means all.
	DefaultLimit int
	// Empty is printed instead of a table if there are no items.
	Empty string
	Fetch func(context.Context, *client.Client, client.Page) (*api.List[Item], error)
	Print func(*Output, []Item)
}

// RemoteList completes a command that prints a list. It adds the flags --tenant and --limit.
func RemoteList[Item any](command *cobra.Command, list List[Item]) *cobra.Command {
	var first client.Page
	command.Flags().StringVar(&first.Tenant, "tenant", "", "show only this tenant")
	command.Flags().IntVar(&first.Limit, "limit", list.DefaultLimit, "maximum number of rows, or 0 for all")
	return Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.List[Item], error) {
		return FetchPages(first, func(page client.Page) (*api.List[Item], error) { return list.Fetch(ctx, remit, page) })
	}, func(out *Output, all *api.List[Item]) {
		if len(all.Items) == 0 {
			out.Linef("%s", list.Empty)
			return
		}
		list.Print(out, all.Items)
		if all.NextCursor != nil {
			out.Linef("There are more; --limit 0 shows all.")
		}
	})
}

// ListGroup returns a group with the subcommand list and some others. Without a subcommand, the group does what list
// does: `remit tasks` is `remit tasks list`.
func ListGroup(name, short string, newList func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	command := newList()
	command.Use = name
	command.Short = short
	command.Long = short + `. Without a subcommand, this is the same as "remit ` + name + ` list".`
	command.Annotations = map[string]string{sameAsList: "true"}
	command.AddCommand(newList())
	command.AddCommand(others...)
	return command
}

// sameAsList is the annotation of a command made by ListGroup.
const sameAsList = "same-as-list"

// IsListGroup reports whether ListGroup made the command, so that its flags are those of its subcommand list.
func IsListGroup(command *cobra.Command) bool { return command.Annotations[sameAsList] != "" }

// FetchPages follows a list's cursors until it has first.Limit items, or to the end if that is zero. The result has a
// cursor if more items remain.
func FetchPages[Item any](first client.Page, fetch func(client.Page) (*api.List[Item], error)) (*api.List[Item], error) {
	all := new(api.List[Item])
	page := first
	for {
		page.Limit = api.MaxPageSize
		if first.Limit != 0 {
			page.Limit = min(first.Limit-len(all.Items), api.MaxPageSize)
		}
		next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, next.Items...)
		all.NextCursor = next.NextCursor
		if all.NextCursor == nil || len(all.Items) == first.Limit {
			return all, nil
		}
		page.Cursor = *all.NextCursor
	}
}

package console

import "github.com/remit-gateway/remit/api"

// connectionsPage has the connections that a person may see, and their own links to the servers that they have not
// connected to.
type connectionsPage struct {
	*api.List[api.Connection]
	Unconnected []api.ConnectionLink
}

func loadConnections(r *request) (any, error) {
	connections, err := r.api.Connections(r.ctx, "", r.listPage())
	if err != nil {
		return nil, err
	}
	links, err := r.api.ConnectionLinks(r.ctx)
	if err != nil {
		return nil, err
	}
	page := &connectionsPage{List: connections}
	for _, link := range links.Items {
		if link.ConnectionID == "" {
			page.Unconnected = append(page.Unconnected, link)
		}
	}
	return page, nil
}

func submitDisconnection(r *request) (next string, err error) {
	_, err = r.api.Disconnect(r.ctx, r.Posted("disconnect"))
	return link("connections", "done", "disconnected"), err
}

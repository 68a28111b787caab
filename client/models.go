package client

import (
	"context"
	"net/url"
)

// Models lists the ids of the models that the client's key may call through the model proxy. modelAPI is "openai" or
// "anthropic".
func (c *Client) Models(ctx context.Context, modelAPI string) ([]string, error) {
	type list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	found, err := fetch[list](ctx, c, Page{}.get("/"+url.PathEscape(modelAPI)+"/v1/models"))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, model := range found.Data {
		ids = append(ids, model.ID)
	}
	return ids, nil
}

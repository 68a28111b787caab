package mcpproxy

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// planAPI reads the address and the credential of an internal_api tool. If the call cannot be sent, it returns why.
func (c *call) planAPI(tenant string) (obstacle *judge.Obstacle) {
	server := c.tool.API
	address := c.tool.AddressFor(tenant)
	if server != nil {
		address = server.AddressFor(tenant)
	}
	var err error
	c.target, err = outbound.Resolve(address, c.proxy.Getenv)
	if err != nil {
		return obstaclef(api.ReasonUndecidable, "%v.", err)
	}
	if server == nil {
		c.secret, obstacle = readCredential(c.proxy.Getenv, c.tool.SecretVariableFor(tenant))
		return obstacle
	}
	variable := server.SecretVariableFor(tenant)
	c.secret, obstacle = readCredential(c.proxy.Getenv, variable)
	switch {
	case obstacle != nil:
		return obstacle
	case !httpguts.ValidHeaderFieldValue(c.secret):
		return obstaclef(api.ReasonUndecidable, "%s has a line break or another control character in it.", variable)
	case server.Auth == policy.APIAuthBasic && !strings.Contains(c.secret, ":"):
		return obstaclef(api.ReasonUndecidable, "%s must have the form user:password.", variable)
	}
	return nil
}

// newAPIRequest returns the request for a call of an internal_api tool.
func (c *call) newAPIRequest(ctx context.Context, raw []byte, permit string) (*http.Request, error) {
	method, address := http.MethodPost, c.target.URL
	built := &apirequest.Built{Body: raw, ContentType: router.MediaJSON}
	header := c.toolHeader(permit)
	server := c.tool.API
	if server != nil {
		parsed, err := arguments.Parse(raw)
		if err != nil {
			return nil, fmt.Errorf("they %w", err)
		}
		built, err = apirequest.Build(c.tool.Request, parsed.Values)
		if err != nil {
			return nil, err
		}
		method, address = string(c.tool.Request.Method), joinTarget(c.target.URL, built.Target)
		header.Set("Accept", "application/json, */*;q=0.8")
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(built.Body))
	if err != nil {
		return nil, errors.New("the tool's URL cannot be used")
	}
	request.Header = header
	for name, value := range built.Header {
		header.Set(name, value)
	}
	if built.ContentType != "" {
		header.Set("Content-Type", built.ContentType)
	}
	setCredential(header, server, c.secret)
	return request, nil
}

// joinTarget appends a path with its query to an API's URL. A URL from a credential may have a query too. That goes
// first, and no argument can add a parameter of the same name.
func joinTarget(base, target string) string {
	base, fixed, _ := strings.Cut(base, "?")
	base = strings.TrimRight(base, "/")
	if fixed == "" {
		return base + target
	}
	path, query, _ := strings.Cut(target, "?")
	taken, _ := url.ParseQuery(fixed) // it returns every parameter that it can read
	for pair := range strings.SplitSeq(query, "&") {
		escaped, _, _ := strings.Cut(pair, "=")
		if name, _ := url.QueryUnescape(escaped); pair != "" && !taken.Has(name) {
			fixed += "&" + pair
		}
	}
	return base + path + "?" + fixed
}

// setCredential adds a secret, unless it is "", as its API asks for it. The server is nil for a tool with a server_url.
func setCredential(header http.Header, server *policy.APIServer, secret string) {
	switch {
	case secret == "":
	case server != nil && server.Auth == policy.APIAuthKey:
		header.Set(server.AuthHeader, secret)
	case server != nil && server.Auth == policy.APIAuthBasic:
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(secret)))
	default:
		header.Set("Authorization", "Bearer "+secret)
	}
}

// sendAPIRequest sends a request at most once, and reports whether it may have reached the API.
func (c *call) sendAPIRequest(request *http.Request) (response *http.Response, sent bool, err error) {
	if c.tool.API == nil {
		response, sent, err = outbound.Send(request)
		return response, sent, c.target.RedactError(err)
	}
	response, sent, err = outbound.SendOnce(request)
	if withURL, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = withURL.Err // the URL holds arguments, and the error is logged
	}
	return response, sent, c.target.RedactError(err)
}

// secretForms lists the texts in which an API could repeat its credential. The server is nil for a tool with a server_url.
func secretForms(server *policy.APIServer, secret string) []string {
	forms := []string{secret, url.QueryEscape(secret)}
	switch {
	case server == nil:
	case server.Auth == policy.APIAuthBasic:
		user, password, _ := strings.Cut(secret, ":")
		forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(secret)), password)
		if len(password) < outbound.MinSecretLength { // such an API takes its key as the user's name
			forms = append(forms, user)
		}
	case server.Auth == policy.APIAuthKey: // the value may start with a scheme, as in "Token abc"
		forms = append(forms, secret[strings.LastIndex(secret, " ")+1:])
	}
	return forms
}

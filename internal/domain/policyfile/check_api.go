package policyfile

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkAPIs checks the entries under api_servers, and the tools that name them.
func (c *checker) checkAPIs() {
	unique(c, "api_servers", "server_id", c.Document.APIServers, func(s policy.APIServer) string { return s.ServerID })
	each("api_servers", c.Document.APIServers, c.checkAPIServer)
	each("tools", c.Document.Tools, c.checkAPITool)
}

func (c *checker) checkAPIServer(at fieldPath, server *policy.APIServer) {
	c.checkURL(at.field("url"), server.URL, apiURL)
	if err := apirequest.CheckBaseURL(server.URL); err != nil && policy.AddressCredential(server.URL) == "" {
		c.addf(at.field("url"), "%v", err)
	}
	c.checkDefaults(at.field("defaults"), server.Defaults)
	signsIn := server.Auth != "" && server.Auth != policy.APIAuthNone
	c.require(at, "credential", server.Credential != "", signsIn, "auth: "+string(server.Auth))
	if server.Auth == policy.APIAuthNone && server.Credential != "" {
		c.addf(at.field("credential"), "is not sent with auth: none; remove one of the two")
	}
	c.require(at, "auth_header", server.AuthHeader != "", server.Auth == policy.APIAuthKey, "auth: api_key")
	if server.AuthHeader == "" {
		return
	}
	if server.Auth != policy.APIAuthKey {
		c.addf(at.field("auth_header"), "is used only with auth: api_key")
	} else if err := apirequest.CheckAuthHeader(server.AuthHeader); err != nil {
		c.addf(at.field("auth_header"), "%v", err)
	}
}

func (c *checker) checkAPITool(at fieldPath, tool *policy.Tool) {
	c.require(at, "api_server", tool.APIServer != "", tool.Request != nil, "a tool with a request")
	c.require(at, "request", tool.Request != nil, tool.APIServer != "", "a tool with an api_server")
	checkReference(c, at.field("api_server"), tool.APIServer, "api_servers", c.APIServers)
	if tool.APIServer == "" || tool.Request == nil {
		return
	}
	if tool.ExecutionType != policy.InternalAPI {
		c.addf(at.field("execution_type"), "must be internal_api for a tool with an api_server")
	}
	if tool.ServerURL != "" || tool.Credential != "" || tool.CredentialPerTenant {
		c.addf(at.field("api_server"), "gives the URL and the credential, so the tool must have no server_url or credential")
	}
	authHeader := ""
	if server := c.APIServers[tool.APIServer]; server != nil {
		authHeader = server.AuthHeader
	}
	for _, fault := range apirequest.Check(tool.Request, authHeader) {
		c.addf(at.field("request").field(fault.Field), "%s", fault.Message)
	}
	c.checkRequestPath(at.field("request").field("path"), tool.Request.Path)
	c.checkPlaces(at.field("request"), c.Tools[tool.ToolID], tool.Request)
}

// checkPlaces checks that a tool's request and its input_schema name the same arguments.
func (c *checker) checkPlaces(at fieldPath, tool *policy.ToolRules, request *policy.Request) {
	schema, err := tool.Schema()
	if err != nil {
		return // it has been reported
	}
	placed := apirequest.Arguments(request)
	for _, name := range placed {
		c.checkReads(at, tool, []string{name})
	}
	for _, name := range schema.Names().Declared() {
		if !slices.Contains(placed, name) {
			c.addf(at, "has no place for the argument %q; put it in the path, or list it under query, headers or body", name)
		}
	}
}

package policy

import (
	"cmp"
	"slices"
)

// APIServer is an HTTP API whose operations Remit calls. Agents can use only the operations that are listed under tools.
type APIServer struct {
	// The id by which a tool's api_server refers to this API.
	ServerID string `json:"server_id"`
	// The URL to which each tool's path is appended, such as https://crm.example/v1.
	// If it is a secret, write ${secret:NAME} here, and put it in that credential.
	URL string `json:"url"`
	// The team that is responsible for the API, and for those of its tools that name no other.
	OwnerTeam string `json:"owner_team"`
	// How the credential is sent. The default is bearer if there is a credential, and otherwise none.
	Auth APIAuth `json:"auth,omitempty"`
	// The header that carries the credential with auth: api_key, such as X-API-Key.
	AuthHeader string `json:"auth_header,omitempty"`
	// The name of the API's secret, never the secret itself: crm means the environment variable REMIT_SECRET_CRM. With
	// auth: basic, its value is user:password.
	Credential string `json:"credential,omitempty"`
	// Whether each tenant has its own secret, such as REMIT_SECRET_CRM__ACME for the tenant acme.
	CredentialPerTenant bool `json:"credential_per_tenant,omitzero"`
	// Values for the fields that the entries of the API's tools leave out.
	Defaults *ToolDefaults `json:"defaults,omitzero"`
}

// SecretVariableFor returns the environment variable that holds the API's credential for a tenant, or "" if it has none.
func (s *APIServer) SecretVariableFor(tenant string) string {
	return secretVariableFor(s.Credential, s.CredentialPerTenant, tenant)
}

// ToolGroup returns what the API's tools take from it.
func (s *APIServer) ToolGroup() *ToolGroup {
	return &ToolGroup{ExecutionType: InternalAPI, OwnerTeam: s.OwnerTeam, Defaults: s.Defaults}
}

// TenantsOf lists the tenants that may call any of an API's tools. It is nil if all may. For an API that has no tools
// yet, it is what the defaults say.
func (d *Document) TenantsOf(server *APIServer) (tenants AllowList) {
	for i := range d.Tools {
		switch tool := &d.Tools[i]; {
		case tool.APIServer != server.ServerID:
		case tool.AllowedTenants == nil:
			return nil
		case tenants == nil:
			tenants = slices.Clone(tool.AllowedTenants)
		default:
			tenants = append(tenants, tool.AllowedTenants...)
		}
	}
	if tenants == nil && server.Defaults != nil {
		return server.Defaults.AllowedTenants
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// Request says how the arguments of a call become an HTTP request. A call with an argument that has no place here is
// denied.
type Request struct {
	// The HTTP method.
	Method HTTPMethod `json:"method"`
	// The path after the API's url, in which {name} stands for an argument, such as /tickets/{id}.
	Path string `json:"path"`
	// The paths of other operations that a value could make this path equal to, such as /users/me beside /users/{id}.
	// Such a call is denied.
	ExceptPaths []string `json:"except_paths,omitempty"`
	// The arguments that are sent in the query.
	Query []string `json:"query,omitempty"`
	// The arguments that are sent as headers.
	Headers []string `json:"headers,omitempty"`
	// The arguments that are sent as the fields of the body.
	Body []string `json:"body,omitempty"`
	// The argument whose value is the whole body, in place of body.
	WholeBody string `json:"whole_body,omitempty"`
	// The media type of the body: application/json, which is the default, another JSON type, or
	// application/x-www-form-urlencoded.
	ContentType string `json:"content_type,omitempty"`
	// How arguments are written, by their names, where that differs from the default.
	Encoding map[string]Encoding `json:"encoding,omitempty"`
}

// Encoding says how one argument is written in a request. The fields style and explode mean what they do in OpenAPI.
type Encoding struct {
	// The name under which the API expects the value. The default is the argument's name.
	Name string `json:"name,omitempty"`
	// How a list or an object is written. The default is form in the query and in a form, and simple elsewhere. With
	// json, the value is written as JSON text.
	Style Style `json:"style,omitempty"`
	// Whether each item of a list is written by itself, as in id=1&id=2. The default is true only for the style form.
	Explode *bool `json:"explode,omitzero"`
}

// NameOf returns the name under which the API expects an argument.
func (r *Request) NameOf(argument string) string { return cmp.Or(r.Encoding[argument].Name, argument) }

// APIAuth is how an API's credential is sent.
type APIAuth string

// The kinds of APIAuth.
const (
	APIAuthNone   APIAuth = "none"
	APIAuthBearer APIAuth = "bearer"
	APIAuthBasic  APIAuth = "basic"
	APIAuthKey    APIAuth = "api_key"
)

func (APIAuth) Choices() []string { return []string{"none", "bearer", "basic", "api_key"} }

// HTTPMethod is the method of a Request. TRACE is not among them, because its answer repeats the credential.
type HTTPMethod string

func (HTTPMethod) Choices() []string {
	return []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
}

// Style is a way to write a value in a URL, a header or a form.
type Style string

// The styles. All but StyleJSON are OpenAPI's.
const (
	StyleSimple         Style = "simple"
	StyleLabel          Style = "label"
	StyleMatrix         Style = "matrix"
	StyleForm           Style = "form"
	StyleSpaceDelimited Style = "spaceDelimited"
	StylePipeDelimited  Style = "pipeDelimited"
	StyleDeepObject     Style = "deepObject"
	StyleJSON           Style = "json"
)

func (Style) Choices() []string {
	return []string{"simple", "label", "matrix", "form", "spaceDelimited", "pipeDelimited", "deepObject", "json"}
}

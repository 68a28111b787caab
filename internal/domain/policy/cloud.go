package policy

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// Cloud is a cloud whose models are called with the identity of the machine that the gateway runs on.
type Cloud string

// The clouds.
const (
	Bedrock Cloud = "bedrock"
	Vertex  Cloud = "vertex"
	Azure   Cloud = "azure"
)

// Choices implements Choice.
func (Cloud) Choices() []string { return []string{"bedrock", "vertex", "azure"} }

// UsesMachineIdentity reports whether any model is called with the identity of the gateway's machine.
func (p *Policy) UsesMachineIdentity() bool {
	for _, model := range p.Models {
		if model.Cloud != "" {
			return true
		}
	}
	return false
}

var (
	// bedrockHost matches Bedrock's hosts, including those for FIPS and of VPC endpoints.
	bedrockHost = regexp.MustCompile(`(?:^|\.)bedrock-(runtime|mantle)(?:-fips)?\.([a-z0-9-]+)\.`)
	// vertexPath matches the path of a location in a project, and what may follow it.
	vertexPath = regexp.MustCompile(`/projects/[^/]+/locations/([^/]+)(/.*)?$`)
)

// Address returns the model's base_url, without a slash at the end of its path. It is empty if that is not a URL.
func (m *Model) Address() *url.URL {
	address, err := url.Parse(m.BaseURL)
	if err != nil {
		return new(url.URL)
	}
	address.Path = strings.TrimRight(address.Path, "/")
	address.RawPath = strings.TrimRight(address.RawPath, "/")
	return address
}

// BedrockEndpoint returns the region for which a call to Bedrock is signed, or "" if it is not known, and whether the
// endpoint is bedrock-mantle. Any other host counts as bedrock-runtime.
func (m *Model) BedrockEndpoint() (region string, isMantle bool) {
	match := bedrockHost.FindStringSubmatch(strings.ToLower(m.Address().Hostname()))
	if match == nil {
		return m.Region, false
	}
	return cmp.Or(m.Region, match[2]), match[1] == "mantle"
}

// VertexLocation returns the location in the model's base_url, or "" if it has none, and the path that follows it.
func (m *Model) VertexLocation() (location, rest string) {
	match := vertexPath.FindStringSubmatch(m.Address().Path)
	if match == nil {
		return "", ""
	}
	return match[1], match[2]
}

// addCloud binds the machine's identity to a model's address with its path. An origin would not do: all of a cloud's
// customers and many of its APIs share one, and the identity can usually do more there than call a model.
func (all *Bindings) addCloud(model *Model) {
	if model.Cloud != "" {
		all.add([]string{"cloud:" + string(model.Cloud)}, api.UseSentTo, origin(model.BaseURL)+model.Address().EscapedPath())
	}
}

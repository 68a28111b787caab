package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/scope"
)

// reviewLife is how long the review of an MCP server counts as recent.
const reviewLife = 180 * day

// Offer is what a tool's entry stands for, where Remit itself can carry it out.
type Offer uint8

// The offers.
const (
	OffersNothing Offer = iota
	OffersTool
	OffersPrompt
	OffersResources
)

// Offer says what Remit can carry out for the entry.
func (t *Tool) Offer() Offer {
	switch {
	case t.ExecutionType == InternalAPI && t.ServerURL != "":
		return OffersTool
	case t.ExecutionType != MCP:
		return OffersNothing
	case len(t.MCPResources) > 0:
		return OffersResources
	case t.MCPPrompt != "":
		return OffersPrompt
	default:
		return OffersTool
	}
}

// ListedName is the entry's name over MCP. Model APIs take no dot in one.
func (t *Tool) ListedName() string { return strings.ReplaceAll(t.ToolID, ".", "__") }

// UpstreamName is the name of the entry's tool or prompt on its MCP server.
func (t *Tool) UpstreamName() string {
	return cmp.Or(t.MCPPrompt, t.MCPTool, strings.TrimPrefix(t.ToolID, t.MCPServer+"."))
}

type listedName struct {
	offer Offer
	name  string
}

func (p *Policy) list(tool *ToolRules) {
	name := listedName{tool.Offer(), tool.ListedName()}
	if _, taken := p.listed[name]; taken {
		p.listed[name] = nil
	} else if name.offer != OffersNothing {
		p.listed[name] = tool
	}
}

// Listed returns the entry that is offered under a name, or nil.
func (p *Policy) Listed(offer Offer, name string) *ToolRules {
	return p.listed[listedName{offer, name}]
}

var climbs = regexp.MustCompile(`(^|[/\\])\.\.([/\\?#]|$)|%(2e|2f|5c|25)|[\x00-\x1f]`)

// Covers reports whether the entry stands for the resource with a URI. No * covers one that could climb out of its prefix.
func (t *Tool) Covers(uri string) bool {
	decoded, err := url.PathUnescape(uri)
	staysInside := err == nil && !climbs.MatchString(strings.ToLower(strings.TrimSpace(decoded)))
	return slices.ContainsFunc(t.MCPResources, func(pattern string) bool {
		return pattern == uri || (staysInside && scope.Matches(pattern, uri))
	})
}

// StaleReview says that the server's review is not recent, or is "".
func (s *MCPServer) StaleReview(now time.Time) string {
	if reviewed, err := time.Parse(time.DateOnly, string(s.LastReviewed)); err == nil && now.Sub(reviewed) <= reviewLife {
		return ""
	}
	return fmt.Sprintf("%s has not been reviewed in the last %d days", s.ServerID, reviewLife/day)
}

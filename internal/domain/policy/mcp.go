package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/scope"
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

// Clients put a prefix before a tool's name and pass it to a model API, which refuses the whole request if it is too long.
const (
	// maxListedName leaves room for opencode's remit_ in the 64 characters that OpenAI takes. Anthropic takes 128.
	maxListedName = 64 - len("remit_")
	// shortenedName is the length that a longer name is given. It leaves room for the longest prefix, Claude Code's.
	shortenedName = 64 - len("mcp__remit__")
)

// fullName has no dot, which model APIs do not take.
func (t *Tool) fullName() string { return strings.ReplaceAll(t.ToolID, ".", "__") }

// ListedName is the entry's name over MCP. A tool's that is too long has a hash of the tool's id in place of its middle.
func (t *Tool) ListedName() string {
	name := t.fullName()
	if len(name) <= maxListedName || t.Offer() != OffersTool {
		return name
	}
	sum := sha256.Sum256([]byte(t.ToolID))
	start := fmt.Sprintf("%.14s_%x_", name, sum[:4])
	return start + name[len(name)-(shortenedName-len(start)):]
}

// UpstreamName is the name of the entry's tool or prompt on its MCP server.
func (t *Tool) UpstreamName() string {
	return cmp.Or(t.MCPPrompt, t.MCPTool, strings.TrimPrefix(t.ToolID, t.MCPServer+"."))
}

type listedName struct {
	offer Offer
	name  string
}

// list lets an entry be called by its listed name and by its full one. A name that two entries have stands for neither.
func (p *Policy) list(tool *ToolRules) {
	for _, name := range slices.Compact([]string{tool.ListedName(), tool.fullName()}) {
		key := listedName{tool.Offer(), name}
		if _, taken := p.listed[key]; taken {
			p.listed[key] = nil
		} else if key.offer != OffersNothing {
			p.listed[key] = tool
		}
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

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

// maxReviewAge is how old an MCP server's last_reviewed may be before Remit warns of it.
const maxReviewAge = 180 * day

// Offer is the kind of thing that Remit's MCP endpoint offers for an entry under tools.
type Offer uint8

// The kinds of Offer. OffersNothing is for a tool that Remit cannot call itself.
const (
	OffersNothing Offer = iota
	OffersTool
	OffersPrompt
	OffersResources
)

// Offer returns what Remit's MCP endpoint offers for the entry.
func (t *Tool) Offer() Offer {
	switch {
	case t.ExecutionType == InternalAPI && (t.ServerURL != "" || t.APIServer != ""):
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

// MCP clients put a prefix before each tool's name and pass it to a model API, which refuses the whole request if one
// name is too long.
const (
	// maxListedName is the longest name that is listed unchanged. OpenAI takes 64 characters (Anthropic takes 128), of
	// which opencode's prefix uses some.
	maxListedName = 64 - len("remit_")
	// shortenedName is the length to which a longer name is cut. It leaves room for the longest prefix, Claude Code's.
	shortenedName = 64 - len("mcp__remit__")
	// keptPrefix is how much of its beginning a shortened name keeps.
	keptPrefix = 14
)

// fullName returns the tool's id with "__" for each dot, because model APIs do not allow dots in a tool's name.
func (t *Tool) fullName() string { return strings.ReplaceAll(t.ToolID, ".", "__") }

// ListedName returns the name under which MCP clients see the entry. If a tool's name is too long, its middle is
// replaced by a hash of the tool's id. Users write these names into their clients' settings, so they must not change.
func (t *Tool) ListedName() string {
	name := t.fullName()
	if len(name) <= maxListedName || t.Offer() != OffersTool {
		return name
	}
	sum := sha256.Sum256([]byte(t.ToolID))
	start := fmt.Sprintf("%.*s_%x_", keptPrefix, name, sum[:4])
	return start + name[len(name)-(shortenedName-len(start)):]
}

// ListedPrefix returns how a listed name must begin if it is that of a tool whose id begins with this entry's id. Less of
// the beginning is left in a name that may have been shortened.
func (t *Tool) ListedPrefix(name string) string {
	if len(name) == shortenedName {
		return fmt.Sprintf("%.*s", keptPrefix, t.fullName())
	}
	return t.fullName()
}

// UpstreamName returns the name of the entry's tool or prompt on its MCP server.
func (t *Tool) UpstreamName() string {
	return cmp.Or(t.MCPPrompt, t.MCPTool, strings.TrimPrefix(t.ToolID, t.MCPServer+"."))
}

type listedName struct {
	offer Offer
	name  string
}

// addListed makes an entry callable by its listed name and by its full name. If two entries share a name, it finds
// neither.
func (p *Policy) addListed(tool *ToolRules) {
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

// pathTraversal matches what could lead out of a prefix in a URI that has been decoded once: a ".." segment, a dot,
// slash or percent sign that is still encoded, or a control character.
var pathTraversal = regexp.MustCompile(`(^|[/\\])\.\.([/\\?#]|$)|%(2e|2f|5c|25)|[\x00-\x1f]`)

// Covers reports whether the entry's mcp_resources include a URI. A pattern that ends in * never matches a URI that
// could lead out of the pattern's prefix.
func (t *Tool) Covers(uri string) bool {
	decoded, err := url.PathUnescape(uri)
	staysInside := err == nil && !pathTraversal.MatchString(strings.ToLower(strings.TrimSpace(decoded)))
	return slices.ContainsFunc(t.MCPResources, func(pattern string) bool {
		return pattern == uri || (staysInside && scope.Matches(pattern, uri))
	})
}

// StaleReview returns a warning if the server has not been reviewed recently, and otherwise "".
func (s *MCPServer) StaleReview(now time.Time) string {
	if s.LastReviewed == "" {
		return s.ServerID + " has not been reviewed yet, or its entry does not say when"
	}
	if reviewed, err := time.Parse(time.DateOnly, string(s.LastReviewed)); err == nil && now.Sub(reviewed) <= maxReviewAge {
		return ""
	}
	return fmt.Sprintf("%s has not been reviewed in the last %d days", s.ServerID, maxReviewAge/day)
}

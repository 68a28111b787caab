package hooks

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

const (
	// privatePathsHeader lists paths on the agent's machine that hold its user's credentials, percent-encoded and
	// separated by commas. They are only added to the gateway's own, so the header opens nothing to an agent.
	privatePathsHeader = "Remit-Private-Paths"
	// maxPrivatePathsBytes limits that header.
	//remit:limit MCP and hooks | bytes | The header Remit-Private-Paths
	maxPrivatePathsBytes = 4 << 10
)

// privatePaths returns the gateway's private paths, followed by those that the hook's header names.
func privatePaths(own []string, header http.Header) ([]string, error) {
	listed := header.Get(privatePathsHeader)
	if listed == "" {
		return own, nil
	}
	if len(listed) > maxPrivatePathsBytes {
		return nil, api.CodeTooLarge.Problemf("%s is over %d bytes long", privatePathsHeader, maxPrivatePathsBytes)
	}
	paths := slices.Clone(own)
	for encoded := range strings.SplitSeq(listed, ",") {
		decoded, err := url.PathUnescape(strings.TrimSpace(encoded))
		if err != nil || !path.IsAbs(decoded) {
			return nil, api.CodeInvalid.Problemf("%s must list absolute paths, percent-encoded and separated by commas", privatePathsHeader)
		}
		paths = append(paths, path.Clean(decoded))
	}
	return paths, nil
}

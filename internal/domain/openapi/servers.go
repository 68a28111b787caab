package openapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// signIn is how a credential is sent.
type signIn struct {
	auth   policy.APIAuth
	header string
}

// endpoint is where an operation is called, and how Remit signs in there. Each has one entry under api_servers.
type endpoint struct {
	url string
	signIn
}

// serverURL returns the first of a list of servers, with the defaults of its variables. It may be relative, or "".
func serverURL(servers any) string {
	if len(asList(servers)) == 0 {
		return ""
	}
	server := asObject(asList(servers)[0])
	address := apirequest.Placeholder.ReplaceAllStringFunc(asText(server["url"]), func(placeholder string) string {
		value := asObject(asObject(server["variables"])[strings.Trim(placeholder, "{}")])["default"]
		if value == nil {
			return placeholder
		}
		return asText(value)
	})
	return strings.TrimSpace(address)
}

// statedURL returns the URL that the description gives for the whole API.
func (s *Spec) statedURL() string {
	if s.isSwagger {
		return s.swaggerURL()
	}
	return serverURL(s.root["servers"])
}

// baseURL returns the API's URL. A URL that the user gives replaces the description's, except that a relative one is
// appended to a bare origin.
func (s *Spec) baseURL(given string) (string, error) {
	stated := s.statedURL()
	if given == "" {
		if apirequest.CheckBaseURL(stated) != nil {
			return "", errors.New("the description does not give the API's full address; give it with --base-url, such as https://crm.example")
		}
		return strings.TrimRight(stated, "/"), nil
	}
	if policy.AddressCredential(given) != "" {
		return given, nil
	}
	if err := apirequest.CheckBaseURL(given); err != nil {
		return "", fmt.Errorf("--base-url %w", err)
	}
	given = strings.TrimRight(given, "/")
	if pathOf(given) == "" && isRelative(stated) && apirequest.CheckBaseURL(given+stated) == nil {
		return strings.TrimRight(given+stated, "/"), nil
	}
	return given, nil
}

func isRelative(address string) bool {
	return strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "//")
}

// pathOf returns the path of a URL without a final slash, or "" if it has none.
func pathOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimRight(parsed.EscapedPath(), "/")
}

// urlOf returns the URL of an operation, which may have a server of its own. If the user has moved the API, such an
// operation cannot follow it, and is not sent to the description's host either.
func (s *Spec) urlOf(op *operation, base string) (string, error) {
	own := cmp.Or(serverURL(op.fields["servers"]), serverURL(op.item["servers"]))
	stated := strings.TrimRight(s.statedURL(), "/")
	if own == "" || strings.TrimRight(own, "/") == stated {
		return base, nil
	}
	if isRelative(own) {
		own = strings.TrimSuffix(base, pathOf(base)) + own
	} else if base != stated {
		return "", fmt.Errorf("it has a server of its own, %.200s, which is not the API's", own)
	}
	if err := apirequest.CheckBaseURL(own); err != nil {
		return "", fmt.Errorf("the URL of its server %w", err)
	}
	return strings.TrimRight(own, "/"), nil
}

// signInsOf lists the ways to sign in that an operation accepts and Remit has. The list is empty if it needs no credential.
func (s *Spec) signInsOf(op *operation) (ways []signIn, err error) {
	requirements, isStated := op.fields["security"]
	if !isStated {
		requirements = s.root["security"]
	}
	isOptional := false
	for _, requirement := range asList(requirements) {
		names := sortedKeys(asObject(requirement))
		switch {
		case len(names) == 0:
			isOptional = true
		case len(names) > 1:
			err = fmt.Errorf("it needs several credentials at once (%.200s)", strings.Join(names, ", "))
		default:
			way, cause := s.signInBy(names[0])
			if cause == nil {
				ways = append(ways, way)
			}
			err = cmp.Or(cause, err)
		}
	}
	if ways != nil || isOptional || err == nil {
		return ways, nil
	}
	return nil, fmt.Errorf("%w; if the API also takes another credential, name that with --auth", err)
}

func (s *Spec) securitySchemes() object {
	if s.isSwagger {
		return asObject(s.root["securityDefinitions"])
	}
	return asObject(asObject(s.root["components"])["securitySchemes"])
}

// signInBy returns the way to sign in that a security scheme describes.
func (s *Spec) signInBy(name string) (signIn, error) {
	scheme, err := s.resolve(s.securitySchemes()[name])
	if err != nil {
		return signIn{}, err
	}
	kind := strings.ToLower(asText(scheme["type"]))
	if kind == "http" {
		kind = strings.ToLower(asText(scheme["scheme"]))
	}
	switch {
	case scheme == nil:
		return signIn{}, fmt.Errorf("its security scheme %.100q is not defined", name)
	case kind == "basic":
		return signIn{auth: policy.APIAuthBasic}, nil
	case slices.Contains([]string{"bearer", "oauth2", "openidconnect"}, kind):
		return signIn{auth: policy.APIAuthBearer}, nil
	case kind == "apikey" && scheme["in"] == inHeader:
		header := asText(scheme["name"])
		return signIn{policy.APIAuthKey, header}, apirequest.CheckAuthHeader(header)
	default:
		return signIn{}, fmt.Errorf("its security scheme %.100q is not a bearer token, basic, or a key in a header", name)
	}
}

// usualSignIn returns the way to sign in that the most operations accept. If none asks for any, it is the description's
// only security scheme, which people often define and forget to require, or else none.
func (s *Spec) usualSignIn(all []*operation) signIn {
	usual := signIn{auth: policy.APIAuthNone}
	counts := map[signIn]int{}
	for _, op := range all {
		ways, _ := s.signInsOf(op) // the operation is reported later
		for _, way := range ways {
			counts[way]++
			if counts[way] > counts[usual] {
				usual = way
			}
		}
	}
	if names := sortedKeys(s.securitySchemes()); len(counts) == 0 && len(names) == 1 {
		if way, err := s.signInBy(names[0]); err == nil {
			return way
		}
	}
	return usual
}

// suffix returns a short name for an endpoint other than the API's usual one, which depends on that endpoint alone.
func (e endpoint) suffix() string {
	sum := sha256.Sum256([]byte(e.url + " " + e.header))
	return fmt.Sprintf("%s%x", strings.TrimPrefix(string(e.auth), "api_"), sum[:2])
}

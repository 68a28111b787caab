package secretlike

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// URLKind says what an address is for, which decides whether a generated part of its path is a key or a public id.
type URLKind int

const (
	// PublicURL is shown to everyone, as an issuer is in each token. Generated parts of its path are ids.
	PublicURL URLKind = iota
	// SignInURL is an endpoint of an identity provider, where a UUID is the id of a tenant.
	SignInURL
	// ServiceURL is an API's address. A generated part is an id only where it follows a word such as accounts.
	ServiceURL
	// WebhookURL is often the only thing that a sender needs, so every generated or long numeric part is a key.
	WebhookURL
)

var (
	// collections are the words of a path that an id follows.
	collections = strings.Fields(`account accounts app apps applications agents bases confluence deployments endpoints environments
		id jira locations models oauth2 org organizations orgs project projects realms resourcegroups runtimes serving-endpoints sites
		subscriptions teams tenant tenants workspace workspaces`)
	// idsFollow matches the addresses of well-known services, up to a public id that follows no such word.
	idsFollow = regexp.MustCompile(`^(gateway\.ai\.cloudflare\.com|api\.runpod\.ai|api\.airtable\.com|api\.businesscentral\.dynamics\.com)/v[\d.]+$`)
	// keysFollow matches the addresses of well-known services, up to the part that is a key whatever it looks like.
	keysFollow = regexp.MustCompile(`^(hooks\.slack(-gov)?\.com/[a-z]+|hooks\.zapier\.com/hooks/[a-z]+|discord(app)?\.com/api/webhooks|` +
		`mcp\.zapier\.com/api/mcp/s|hook\.\w+\.make\.com|webhook\.site|hc-ping\.com|ntfy\.sh)$`)

	keyLabel   = regexp.MustCompile(`(?i)^((api|access)[-_]?)?(key|token|secret|password)$`)
	labelledID = regexp.MustCompile(`(?i)^(app|b2c|client|env|org|project|tenant)[-_]`)
	uuid       = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	apiVersion = regexp.MustCompile(`^v\d+([a-z.]+\d*)*$`)
	longNumber = regexp.MustCompile(`\d{6}`)
	// secretParameters carry keys in queries, though Name does not take them for secrets.
	secretParameters = strings.Fields(`code hash k`)
)

// InURL returns the parts of an address that may be secrets, without their escapes. It does not judge the host, since
// generated host names are common, and it can miss a short secret that a person has chosen.
func InURL(address *url.URL, kind URLKind) []string {
	var found []string
	if address.User != nil {
		password, _ := address.User.Password()
		found = append(found, address.User.Username(), password)
	}
	before, previous := strings.ToLower(address.Hostname()), ""
	for segment := range strings.SplitSeq(strings.Trim(address.Path, "/"), "/") {
		name, parameters, _ := strings.Cut(segment, ";")
		if strings.Contains(name, "=") && !strings.HasSuffix(name, "=") {
			parameters = segment
		}
		if isSecretSegment(before, previous, name, kind) {
			found = append(found, name)
		}
		found = append(found, inParameters(parameters, kind)...)
		before, previous = before+"/"+segment, segment
	}
	found = append(found, inParameters(address.RawQuery, kind)...)
	found = append(found, inParameters(address.Fragment, kind)...)
	return slices.DeleteFunc(found, func(part string) bool { return part == "" })
}

// isSecretSegment judges one segment of a path, given the host and path before it, and the last segment of that.
func isSecretSegment(before, previous, segment string, kind URLKind) bool {
	switch {
	case keysFollow.MatchString(before) || hasTokenPrefix(segment):
		return true
	case kind == PublicURL || apiVersion.MatchString(segment):
		return false
	case keyLabel.MatchString(previous) && hasDigit(segment):
		return true
	case kind == WebhookURL:
		return looksLikeKey(segment) || longNumber.MatchString(segment)
	case slices.Contains(collections, strings.ToLower(previous)) || idsFollow.MatchString(before):
		return false
	case kind == SignInURL:
		return looksLikeKey(withoutIDs(segment))
	default:
		return looksLikeKey(segment)
	}
}

// inParameters returns the values in a query that may be secrets.
func inParameters(query string, kind URLKind) (found []string) {
	for _, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' || r == ';' }) {
		if unescaped, err := url.PathUnescape(pair); err == nil {
			pair = unescaped
		}
		name, value, _ := strings.Cut(pair, "=")
		isNamedSecret := strings.Trim(value, "=") != "" && (Name(name) || slices.Contains(secretParameters, strings.ToLower(name)))
		judged := pair
		if kind == SignInURL {
			judged = name + "=" + withoutIDs(value)
		}
		switch {
		case value == "true" || value == "false":
		case isNamedSecret:
			found = append(found, value)
		case !hasTokenPrefix(pair) && (kind == PublicURL || !looksLikeKey(judged)):
		case looksLikeKey(name):
			found = append(found, pair)
		default:
			found = append(found, value)
		}
	}
	return found
}

// withoutIDs removes from a part of a URL the ids that identity providers put there.
func withoutIDs(part string) string {
	if labelledID.MatchString(part) {
		return ""
	}
	return uuid.ReplaceAllString(part, "")
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// hasTokenPrefix asks for a digit too, so that a path such as npm-package-search passes.
func hasTokenPrefix(text string) bool {
	return hasDigit(tokenPrefix.FindString(text)) || strings.HasPrefix(text, "eyJ")
}

// A run of letters and digits is judged from minKey characters on, and more strictly from minLongKey on.
const minKey, minLongKey, minAverageWord = 12, 16, 4

// looksLikeBase64 judges a text as a whole, because the punctuation of base64 may split a key into short runs. Such a key
// has many capitals, or changes case too often for words.
func looksLikeBase64(text string) bool {
	var length, upper, lower int
	for _, r := range text {
		switch {
		case unicode.IsUpper(r):
			upper++
		case unicode.IsLower(r):
			lower++
		case !unicode.IsDigit(r):
			continue
		}
		length++
	}
	isBalanced := length >= 2*minKey && 4*min(upper, lower) >= length
	isChopped := length >= minLongKey && min(upper, lower) > 0 && 2*length < 5*len(Words(text))
	return isBalanced || isChopped
}

// looksLikeKey is Value for a part of a URL. Short names such as k8sproxy are common there, and keys are long, so it
// passes more short texts and fewer long ones.
func looksLikeKey(text string) bool {
	if uuid.MatchString(text) || looksLikeBase64(text) {
		return true
	}
	return slices.ContainsFunc(letterOrDigitRun.FindAllString(text, -1), func(run string) bool {
		hasOneCase := run == strings.ToLower(run) || run == strings.ToUpper(run)
		isChopped := len(run) < minAverageWord*len(Words(run))
		return (len(run) >= minKey && looksGenerated(run)) || (len(run) >= minLongKey && hasDigit(run) && (hasOneCase || isChopped))
	})
}

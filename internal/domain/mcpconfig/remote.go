package mcpconfig

import (
	"encoding/base64"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

var (
	// ownHeader matches the headers that Remit sets itself.
	ownHeader  = regexp.MustCompile(`(?i)^(host|accept|connection|content-.*|mcp-(protocol-version|session-id))$`)
	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token|apikey) +`)
)

// headers returns the headers that the client sends, by their names.
func (t *translation) headers() map[string]string {
	entry := t.server.entry
	headers := map[string]string{}
	for _, field := range []string{"headers", "http_headers"} {
		for name, value := range objectAt(entry, field) {
			headers[name] = t.expand(textOf(value))
		}
	}
	for name, variable := range objectAt(entry, "env_http_headers") {
		headers[name] = t.variable(textOf(variable))
	}
	if variable := textOf(entry["bearer_token_env_var"]); variable != "" {
		headers["Authorization"] = "Bearer " + t.variable(variable)
	} else if token := textOf(entry["bearer_token"]); token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	return headers
}

func isMCPRemote(word string) bool {
	return programName(word) == "mcp-remote" || strings.HasPrefix(word, "mcp-remote@")
}

// translateMCPRemote reads the arguments of mcp-remote, a bridge from stdio to HTTP that Remit has no need of.
func (t *translation) translateMCPRemote(arguments []string, variables map[string]string) error {
	at := slices.IndexFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, "http") })
	if at < 0 {
		return errors.New("it gives mcp-remote no URL")
	}
	headers := map[string]string{}
	for i, argument := range arguments[1:] {
		if name, value, isHeader := strings.Cut(argument, ":"); isHeader && arguments[i] == "--header" {
			// mcp-remote fills in the variables of a header by itself, from its env.
			value = unsetMark.ReplaceAllString(value, "$${$1}")
			value = strings.ReplaceAll(value, "${$", "${")
			headers[strings.TrimSpace(name)] = t.expandWith(value, variables)
		}
	}
	return t.translateRemote(arguments[at], headers)
}

func (t *translation) translateRemote(address string, headers map[string]string) error {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(address))
	if parts == nil {
		parts = []string{"", "", "", address, "", ""}
	}
	scheme, user, host, path, query := strings.ToLower(parts[1]), parts[2], parts[3], parts[4], parts[5]
	if err := t.needPlain("url", host); err != nil {
		return err
	}
	if (scheme != "http://" && scheme != "https://") || host == "" || !hostName.MatchString(host) {
		return errors.New("its url does not start with https:// or http:// and a host")
	}
	t.target.UsedSSE = t.target.UsedSSE || strings.HasSuffix(strings.TrimRight(path, "/"), "/sse")
	t.target.URL = scheme + host + t.takeFromPath(path, host) + t.takeFromQuery(query)

	t.target.Headers = map[string]string{}
	if user != "" {
		if unescaped, err := url.PathUnescape(user); err == nil {
			user = unescaped
		}
		if !strings.Contains(user, ":") {
			user += ":"
		}
		if !unsetMark.MatchString(user) {
			user = base64.StdEncoding.EncodeToString([]byte(user))
		}
		t.target.Headers["Authorization"] = "Basic " + t.keepOrTake(false, "basic", "the url's user:password, in base64", user)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if value := strings.TrimSpace(headers[name]); value != "" && !ownHeader.MatchString(name) {
			t.takeHeader(name, value)
		}
	}
	return nil
}

func (t *translation) takeFromPath(path, host string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		isPlain := isPlainSegment(segment, host+" "+t.server.Name)
		segments[i] = t.keepOrTake(isPlain, "path", "a part of the url's path", segment)
	}
	return strings.Join(segments, "/")
}

func (t *translation) takeFromQuery(query string) string {
	if query == "" {
		return ""
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if !hasValue || secretlike.Value(name) || t.holdsSecret(name) {
			pairs[i] = t.keepOrTake(pair == "", "query", "a part of the url's query", pair)
		} else {
			pairs[i] = name + "=" + t.keepOrTake(t.isPlain(name, value), name, "the url's parameter "+name, value)
		}
	}
	return "?" + strings.Join(pairs, "&")
}

func (t *translation) takeHeader(name, value string) {
	scheme := authScheme.FindString(value)
	place := "the header " + name
	if scheme != "" {
		place += ", after " + strings.TrimSpace(scheme)
	}
	if !strings.EqualFold(name, "Authorization") {
		isPlain := scheme == "" && t.isPlain(name, value)
		t.target.Headers[name] = scheme + t.keepOrTake(isPlain, strings.TrimPrefix(strings.ToLower(name), "x-"), place, value[len(scheme):])
		return
	}
	taken := t.keepOrTake(false, "token", place, value[len(scheme):])
	if credentials := policy.SecretsIn(taken); credentials != nil && strings.EqualFold(strings.TrimSpace(scheme), "Bearer") {
		t.target.Bearer = credentials[0]
		delete(t.target.Headers, "Authorization")
	} else {
		t.target.Headers["Authorization"] = scheme + taken
	}
}

package mcpconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// The rules in this file say which values are plain, and so may be written and printed. Every other value is a secret.

var (
	// plainNames are the last words of the names whose values are settings.
	plainNames = strings.Fields(`env environment level mode format transport host hostname port region zone locale lang language
		timezone tz encoding pythonioencoding user username email org organization owner team project workspace repo repository branch
		profile database db schema name namespace context model provider version browser device toolsets tools features caps scope
		timeout limit size debug agent type platform network pull entrypoint python from with package directory dir path file m`)
	// plainWords are the subcommands and the parts of URLs that servers commonly have.
	plainWords = strings.Fields(`mcp api apis sse http https stream streamable streamablehttp stdio rpc message messages server servers
		s x run serve start exec dlx tool tools public readonly docs local remote latest beta rest graphql wiki simple compose container`)
	// launchers are the programs whose first argument, after their flags and subcommands, names what they run.
	launchers = strings.Fields("npx npm pnpx pnpm yarn bunx bun deno node tsx uvx uv pipx python python3 go dotnet dnx docker podman")
	// switches are the common flags that take no value.
	switches = strings.Fields("-y --yes -q --quiet --silent --offline --no-install --prefer-offline -i -t -it --interactive --rm --init -u -A")

	switchValue = regexp.MustCompile(`(?i)^(|true|false|yes|no|on|off|0|1)$`)
	smallNumber = regexp.MustCompile(`^\d{1,5}(\.\d{1,3})?$`)
	flagName    = regexp.MustCompile(`^(-[A-Za-z]{1,3}|--[A-Za-z][\w.-]*)$`)
	pathStart   = regexp.MustCompile(`^(/|~/|\./|\.\./|[A-Za-z]:[\\/]|(~|\.|\.\.)$)`)
	fileName    = regexp.MustCompile(`^[\w./-]+\.(js|mjs|cjs|ts|py|rb|sh|jar|dll|json|jsonl|ya?ml|toml|db|sqlite3?|duckdb)$`)
	packageName = regexp.MustCompile(`^[\w@./:=<>~^\[\],+-]+$`)
	digest      = regexp.MustCompile(`@(sha256:[0-9a-f]{64}|[0-9a-f]{40})$`)
	version     = regexp.MustCompile(`^v?\d{1,4}(\.\d{1,4})*((alpha|beta)\d?)?$`)
	// urlParts splits a URL into its scheme, user, host, path and query. Unlike net/url it keeps each as it was written.
	urlParts = regexp.MustCompile(`^([A-Za-z][\w+.:-]*://)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?`)
	hostName = regexp.MustCompile(`^([\w.-]*|\[[0-9a-fA-F:.]+\])(:\d+)?$`)
	// embeddedSecret matches a password or a key inside a longer text, such as a connection string.
	embeddedSecret = regexp.MustCompile(`(?i)://[^/\s]*:[^/\s]*@|(key|token|secret|password|passwd|pwd|sig)["']?\s*[=:]|\b(bearer|basic) \S{8}`)
)

// classifier tells plain values from secrets.
type classifier struct {
	// exists reports whether a path names something on this machine.
	exists func(path string) bool
}

// isPlain reports whether the value of a variable, a flag or a header is plain. The name may be "".
func (c classifier) isPlain(name, value string) bool {
	words := secretlike.Words(name)
	hasPlainName := len(words) > 0 && slices.Contains(plainNames, words[len(words)-1])
	switch {
	case switchValue.MatchString(value):
		return true
	case strings.Contains(value, "://"):
		return isPlainURL(value) && !secretlike.Name(name)
	case IsPath(value) && c.exists(value):
		return true
	case secretlike.Name(name) || embeddedSecret.MatchString(value):
		return false
	case IsPath(value) && c.exists(value[:strings.LastIndex(value, "/")+1]) && strings.Count(value, "/") > 1:
		// Only what is missing can be a secret, so the name of a temporary folder does not make one.
		return !secretlike.Value(value[strings.LastIndex(value, "/"):])
	default:
		return !secretlike.Value(value) && (hasPlainName || IsPath(value) || smallNumber.MatchString(value))
	}
}

// IsPath reports whether a value has the form of a path.
func IsPath(value string) bool { return pathStart.MatchString(value) || fileName.MatchString(value) }

// isPlainURL reports whether a URL has no user and no query, and a path of a few words. After a scheme other than HTTP's
// those may be any words, such as the name of a database.
func isPlainURL(address string) bool {
	parts := urlParts.FindStringSubmatch(address)
	if parts == nil || parts[0] != address || parts[2] != "" || parts[5] != "" || !hostName.MatchString(parts[3]) {
		return false
	}
	if !strings.HasPrefix(address, "http") || strings.HasSuffix(address, ".git") {
		return !secretlike.Value(parts[4]) && !strings.ContainsAny(parts[4], "@:;=")
	}
	return !slices.ContainsFunc(strings.Split(parts[4], "/"), func(segment string) bool { return !isPlainSegment(segment, parts[3]) })
}

// isPlainSegment reports whether a segment of a URL's path has only a version, common words, or words of the context.
func isPlainSegment(segment, context string) bool {
	known := slices.Concat(plainWords, secretlike.Words(context))
	words := strings.FieldsFunc(strings.ToLower(segment), func(r rune) bool { return r == '-' || r == '_' })
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(known, word) && !version.MatchString(word) })
}

// argument is one of a command's arguments, split into a part that is always plain and a value.
type argument struct {
	// prefix is a flag with its =, a variable's name with its =, a header's name with its colon, or "".
	prefix, value string
	// name is that of the flag, the variable or the header that the value is for, or "".
	name    string
	isPlain bool
}

var (
	flagWithValue = regexp.MustCompile(`^(--?[A-Za-z][\w.-]*)=`)
	assignment    = regexp.MustCompile(`^([A-Za-z_][\w.]*)=[^=]`)
	headerStart   = regexp.MustCompile(`^([\w-]+):\s*`)
)

// arguments judges each of a program's arguments by what comes before it.
func (c classifier) arguments(program string, texts []string) []argument {
	arguments := make([]argument, len(texts))
	awaitsPackage := slices.Contains(launchers, programName(program))
	flag := ""
	for i, text := range texts {
		if flagName.MatchString(text) && !secretlike.Value(text) {
			arguments[i] = argument{value: text, isPlain: true}
			flag = text
			if slices.Contains(switches, text) && (awaitsPackage || text != "-t") {
				flag = ""
			}
			continue
		}
		a := splitArgument(flag, text)
		isPackage := packageName.MatchString(text) && !secretlike.Value(digest.ReplaceAllString(text, "")) && !embeddedSecret.MatchString(text)
		namesCode := isPackage && !secretlike.Name(a.name) && (!strings.Contains(text, "://") || gitAddress.MatchString(text))
		switch {
		case a.prefix == "" && slices.Contains(plainWords, text) && !secretlike.Name(a.name):
			a.isPlain = true
		case namesCode && a.prefix == "" && awaitsPackage && (flag == "" || flag == "-m"):
			a.isPlain = true
			awaitsPackage = false
		case namesCode && a.prefix == "" && (serverPackage.MatchString(text) || (awaitsPackage && slices.Contains(packageFlags, flag))):
			a.isPlain = true
		case slices.Contains(mountFlags, a.name):
			a.isPlain = !embeddedSecret.MatchString(a.value)
		default:
			a.isPlain = c.isPlain(a.name, a.value) || (a.name == "" && c.exists(text)) || (isEnvFlag(flag) && variableName.MatchString(text))
		}
		arguments[i] = a
		flag = ""
	}
	return arguments
}

var (
	// serverPackage matches a package with a scope, or with mcp as a word of its name.
	serverPackage = regexp.MustCompile(`^@[\w-]+/|(^|[/-])mcp($|[/@:-])`)
	// gitAddress matches a repository's address that has no token in place of a user.
	gitAddress = regexp.MustCompile(`^git\+\w+://(git@)?[\w.:-]+/`)

	packageFlags = []string{"-p", "--package", "--from", "--with"}
	mountFlags   = []string{"--volume", "--mount"}
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

func isEnvFlag(flag string) bool { return flag == "-e" || flag == "--env" }

// splitArgument finds the value in an argument that follows a flag, which may be "".
func splitArgument(flag, text string) argument {
	a := argument{value: text, name: flag}
	take := func(pattern *regexp.Regexp, spare int) {
		if match := pattern.FindStringSubmatch(a.value); match != nil && !secretlike.Value(match[1]) {
			length := len(match[0]) - spare
			a = argument{prefix: a.prefix + a.value[:length], value: a.value[length:], name: match[1]}
		}
	}
	take(flagWithValue, 0)
	switch {
	case a.name == "--header" || a.name == "-H":
		take(headerStart, 0)
	case a.name == "" || isEnvFlag(a.name):
		take(assignment, 1)
	case a.name == "-v" && strings.Contains(text, ":/"):
		a.name = "--volume"
	}
	return a
}

// programName returns a program's name without its folder, and without an extension of Windows.
func programName(program string) string {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

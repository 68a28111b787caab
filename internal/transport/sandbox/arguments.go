package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	scriptExtensions = strings.Fields(".js .mjs .cjs .ts .mts .py .rb .php .sh .jar .dll")
	// codeMarkers are the arguments after which a folder holds code, as in "node ./server" and "uv --directory
	// ./server".
	codeMarkers = strings.Fields("node nodejs bun deno tsx python python3 npx uvx run exec -y --yes -m -cp -classpath " +
		"--directory --project --prefix --package --from --with")
)

// argumentGrants lets a program read the files that its arguments name, and write in the folders that they name. A
// folder that holds the program's own code is never writable.
func argumentGrants(p Program, workingDir string) (grants []grant) {
	previous := filepath.Base(p.Path)
	for _, argument := range p.Args {
		value := argument
		if flag, rest, found := strings.Cut(argument, "="); found && strings.HasPrefix(flag, "-") {
			previous = flag
			value = rest
		}
		path := value
		if !filepath.IsAbs(value) {
			path = filepath.Join(workingDir, value)
		}
		switch {
		case value == "":
		case !isFolder(path) && isScript(path):
			grants = append(grants, codeGrants(path)...)
		case isFolder(path) && slices.Contains(codeMarkers, previous):
			grants = append(grants, projectGrants(path)...)
		case isFolder(path) && (strings.Contains(value, "/") || value == "." || value == ".."):
			grants = append(grants, grant{path: path, access: write})
		default: // A bare word, such as a subcommand, may match a folder by chance, so it gets no write access.
			grants = append(grants, readable(path)...)
		}
		previous = argument
	}
	return grants
}

func isScript(path string) bool {
	return slices.Contains(scriptExtensions, filepath.Ext(path)) || interpreterOf(path, "") != "" || strings.Contains(path, "/node_modules/")
}

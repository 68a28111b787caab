package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/testbed"
)

// page is a page of the manual, or the README. Its path is from the project's root.
type page struct{ path, text string }

func readPage(path string) page {
	return page{path, string(testbed.Must(os.ReadFile(testbed.Path(path))))}
}

func manual() []page {
	pages := []page{readPage("README.md")}
	for _, path := range testbed.Must(filepath.Glob(testbed.Path("docs/*.md"))) {
		pages = append(pages, readPage("docs/"+filepath.Base(path)))
	}
	return pages
}

// snippet is a fenced block, without the indentation of the list that it may be in.
type snippet struct{ language, code string }

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func (p page) snippets() (all []snippet) {
	for _, found := range fence.FindAllStringSubmatch(p.text, -1) {
		all = append(all, snippet{found[2], strings.ReplaceAll("\n"+found[3], "\n"+found[1], "\n")[1:]})
	}
	return all
}

func (p page) code(language string) (all []string) {
	for _, s := range p.snippets() {
		if s.language == language {
			all = append(all, s.code)
		}
	}
	return all
}

func (p page) prose() string { return fence.ReplaceAllString(p.text, "") }

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9_ -]`)
)

// anchors are those that GitHub gives the headings.
func (p page) anchors() (all []string) {
	for _, found := range heading.FindAllStringSubmatch(p.prose(), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

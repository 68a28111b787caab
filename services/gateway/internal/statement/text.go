package statement

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// withText opens a member and passes its text to read, as UTF-8 with each line ending in a line feed. A byte order mark
// overrides the encoding. Bytes that the encoding does not have become U+FFFD.
func (r *reader) withText(m member, reportProgress bool, read func(*bufio.Reader) error) error {
	file, err := m.open()
	if err != nil {
		return errors.New("it cannot be unpacked")
	}
	defer file.Close()
	source := io.Reader(file)
	if reportProgress && r.Progress != nil {
		source = &progressReader{Reader: file, done: r.done, total: r.total, report: r.Progress}
	}
	normalize := transform.Chain(unicode.BOMOverride(cmp.Or(r.encoding, m.declared, unicode.UTF8).NewDecoder()), new(newlineNormalizer))
	return read(bufio.NewReaderSize(transform.NewReader(source, normalize), 64<<10))
}

var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w-]+)`)

// declaredEncoding returns the encoding that the start of an XML document names, or nil. UTF-16 is left to the byte
// order mark, since a program that converts a file often keeps its declaration.
func declaredEncoding(start []byte) encoding.Encoding {
	match := xmlDeclaration.FindSubmatch(start)
	if match == nil || strings.HasPrefix(strings.ToLower(string(match[1])), "utf") {
		return nil
	}
	declared, _ := htmlindex.Get(string(match[1]))
	return declared
}

var errEncoding = errors.New("the text is not in UTF-8; name its encoding, such as encoding=windows-1252 (--encoding)")

// isUndecoded reports whether any of some texts had bytes that their encoding does not have.
func isUndecoded(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(text, string(utf8.RuneError)) || strings.Contains(text, "\x00")
	})
}

// warnUndecoded warns, once for each member, of a damaged text on which no amount or id depends.
func (r *reader) warnUndecoded(line int, texts ...string) {
	if !r.warnedOfEncoding && isUndecoded(texts...) {
		r.warnedOfEncoding = true
		r.warnf("line %d: %v", line, errEncoding)
	}
}

// progressReader reports the import's progress after each read.
type progressReader struct {
	io.Reader
	done, total int64
	report      func(done, total int64)
}

func (p *progressReader) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.done += int64(n)
	p.report(p.done, p.total)
	return n, err
}

// newlineNormalizer is a transform.Transformer that turns CR and CRLF into LF, so that line numbers match an editor's.
type newlineNormalizer struct{ afterReturn bool }

func (l *newlineNormalizer) Reset() { l.afterReturn = false }

func (l *newlineNormalizer) Transform(to, from []byte, _ bool) (written, read int, err error) {
	for ; read < len(from) && written < len(to); read++ {
		character := from[read]
		skip := l.afterReturn && character == '\n'
		l.afterReturn = character == '\r'
		if l.afterReturn {
			character = '\n'
		}
		if !skip {
			to[written] = character
			written++
		}
	}
	if read < len(from) {
		err = transform.ErrShortDst
	}
	return written, read, err
}

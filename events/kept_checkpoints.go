package events

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxKeptBytes limits the size of a file that [ReadCheckpoints] reads. It has room for more than a million checkpoints.
const MaxKeptBytes = 256 << 20

// KeptCheckpoint is a signed checkpoint that was stored outside the log, for [VerifyExportAgainst].
type KeptCheckpoint struct {
	// Note is the signed note.
	Note string
	// Place says where the note was found, such as a line of a file. Error messages quote it.
	Place string
}

// savedNote matches a note's three lines and its signature, with any line endings, indentation and blank lines.
var savedNote = regexp.MustCompile(`^(\S+)\s+(\d+)\s+(\S+)\s+(— \S+ \S+)`)

// ReadCheckpoints reads a file of signed checkpoints, each either as plain text or as the "note" member of a JSON
// object. It does not verify their signatures. name is used in error messages.
//
// Any other content is an error, and so is a file with no checkpoint, because both mean that the job which saves the
// checkpoints has failed.
func ReadCheckpoints(file io.Reader, name string) (kept []KeptCheckpoint, err error) {
	rest, err := io.ReadAll(io.LimitReader(file, MaxKeptBytes+1))
	if err != nil {
		return nil, err
	}
	if len(rest) > MaxKeptBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, MaxKeptBytes>>20)
	}
	const padding = " \t\r\n\ufeff" // white space and the byte order mark
	line := 1
	for {
		start := len(rest) - len(bytes.TrimLeft(rest, padding))
		if start == len(rest) {
			break
		}
		place := fmt.Sprintf("line %d of %s", line+bytes.Count(rest[:start], []byte("\n")), name)
		signed, length := cutNote(rest[start:])
		if signed == "" {
			return nil, fmt.Errorf("%s does not begin a checkpoint as `remit log checkpoint` prints it", place)
		}
		kept = append(kept, KeptCheckpoint{Note: signed, Place: place})
		line += bytes.Count(rest[:start+length], []byte("\n"))
		rest = rest[start+length:]
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s holds no checkpoint", name)
	}
	return kept, nil
}

// cutNote returns the note at the start of text, in the form in which it was signed, and the number of bytes that it
// occupies. It returns "" if text does not start with a note.
func cutNote(text []byte) (signed string, length int) {
	if parts := savedNote.FindSubmatch(text); parts != nil && text[0] != '{' {
		return fmt.Sprintf("%s\n%s\n%s\n\n%s\n", parts[1], parts[2], parts[3], parts[4]), len(parts[0])
	}
	var object CheckpointSigned
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	if json.UnmarshalDecode(decoder, &object) != nil {
		return "", 0
	}
	return object.Note, int(decoder.InputOffset())
}

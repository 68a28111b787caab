package events

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxKeptBytes bounds a file of checkpoints: more than a million of them.
const MaxKeptBytes = 256 << 20

// KeptCheckpoint is a signed checkpoint that was kept outside the log.
type KeptCheckpoint struct {
	Note string
	// Place says where it was found, for an error to name.
	Place string
}

// savedNote is a note's three lines and its signature, with any line ends, indents and blank lines.
var savedNote = regexp.MustCompile(`^(\S+)\s+(\d+)\s+(\S+)\s+(— \S+ \S+)`)

// ReadCheckpoints reads a file of signed notes, each as text or as the "note" of a JSON object. It checks no signature.
// Anything else in the file is an error, and so is a file with none, since whatever should have filled it has failed.
func ReadCheckpoints(file io.Reader, name string) (kept []KeptCheckpoint, err error) {
	rest, err := io.ReadAll(io.LimitReader(file, MaxKeptBytes+1))
	if err != nil {
		return nil, err
	} else if len(rest) > MaxKeptBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, MaxKeptBytes>>20)
	}
	for line := 1; ; {
		const padding = " \t\r\n\ufeff"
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
		line, rest = line+bytes.Count(rest[:start+length], []byte("\n")), rest[start+length:]
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s holds no checkpoint", name)
	}
	return kept, nil
}

// cutNote returns the note that the text begins with, as it was signed, and how much of the text it takes. It is "" if there is none.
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

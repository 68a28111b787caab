package keyring

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxGenerations bounds the keys that one file holds, so that it fits into a backup.
const MaxGenerations = 1000

// lostLine stands in a file for a key that has been given up.
const lostLine = "lost"

// ErrLost means that something was made with a key whose file was lost and replaced.
var ErrLost = errors.New("its key has been lost")

// Key is a secret of 256 bits.
type Key [32]byte

func newKey() (key Key) {
	_, _ = rand.Read(key[:]) // never fails
	return key
}

// Derive returns a 256-bit key of its own for each label.
func (k Key) Derive(label string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(label))
	return mac.Sum(nil)
}

// History is the keys of one file, a line each, oldest first. A key's index is its generation, which is stored with
// whatever it seals. The last is in use, and the others only open what they have sealed. A zero Key is one that was lost.
type History []Key

// Generation is that of the key in use.
func (h History) Generation() int { return len(h) - 1 }

// At returns the key of a generation, or ErrLost.
func (h History) At(generation int) (Key, error) {
	switch {
	case generation < 0 || generation >= len(h):
		return Key{}, errors.New("its key is newer than this process's key file; restart it with the new file")
	case h[generation] == Key{}:
		return Key{}, ErrLost
	default:
		return h[generation], nil
	}
}

// Extended returns the history with a new key in use.
func (h History) Extended() (History, error) {
	if len(h) >= MaxGenerations {
		return nil, fmt.Errorf("it already holds %d keys, which is the most", MaxGenerations)
	}
	return append(slices.Clone(h), newKey()), nil
}

// Mark tells histories apart, and reveals only their length.
func (h History) Mark() string {
	if len(h) == 1 {
		return fingerprint(h)
	}
	return fingerprint(h) + "." + strconv.Itoa(len(h))
}

// LostHistory stands for the keys of a file of which only the mark is left. An empty mark is that of a single key.
func LostHistory(mark string) History {
	_, suffix, _ := strings.Cut(mark, ".")
	length, _ := strconv.Atoi(suffix)
	return make(History, min(max(length, 1), MaxGenerations))
}

// Continues reports whether this is the history with a mark, or that with further keys.
func (h History) Continues(mark string) bool {
	length := len(LostHistory(mark))
	return length <= len(h) && h[:length].Mark() == mark
}

func fingerprint(keys []Key) string {
	sum := sha256.New()
	for _, key := range keys {
		sum.Write(key[:])
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// text is the file's content, without its last line end.
func (h History) text() string {
	lines := make([]string, len(h))
	for i, key := range h {
		lines[i] = lostLine
		if key != (Key{}) {
			lines[i] = hex.EncodeToString(key[:])
		}
	}
	return strings.Join(lines, "\n")
}

func parseHistory(text string) (history History, ok bool) {
	for line := range strings.FieldsSeq(text) {
		decoded, err := hex.DecodeString(line)
		switch {
		case line == lostLine:
			history = append(history, Key{})
		case err == nil && len(decoded) == len(Key{}):
			history = append(history, Key(decoded))
		default:
			return nil, false
		}
	}
	return history, len(history) > 0 && history[history.Generation()] != Key{}
}

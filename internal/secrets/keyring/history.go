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

// MaxGenerations limits the keys in one key file, so that the file fits into a backup.
const MaxGenerations = 1000

// lostLine is the line in a key file for a key that has been lost.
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

// History is the content of one key file: a key on each line, oldest first. A key's index is its generation, which is
// stored with everything that it seals. The last key is the current one, and the others only open older data. A zero
// Key was lost.
type History []Key

// Generation returns the generation of the current key.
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

// Extended returns a copy of the history with a new current key.
func (h History) Extended() (History, error) {
	if len(h) >= MaxGenerations {
		return nil, fmt.Errorf("it already holds %d keys, which is the most", MaxGenerations)
	}
	return append(slices.Clone(h), newKey()), nil
}

// Fingerprint identifies a history. It reveals only the number of keys.
func (h History) Fingerprint() string {
	if len(h) == 1 {
		return hashKeys(h)
	}
	return hashKeys(h) + "." + strconv.Itoa(len(h))
}

// LostHistory returns a history of lost keys, as many as a fingerprint says the file had. An empty fingerprint means
// one key.
func LostHistory(recorded string) History {
	_, suffix, _ := strings.Cut(recorded, ".")
	length, _ := strconv.Atoi(suffix)
	return make(History, min(max(length, 1), MaxGenerations))
}

// Extends reports whether the history starts with the one that has this fingerprint.
func (h History) Extends(recorded string) bool {
	length := len(LostHistory(recorded))
	return length <= len(h) && h[:length].Fingerprint() == recorded
}

func hashKeys(keys []Key) string {
	sum := sha256.New()
	for _, key := range keys {
		sum.Write(key[:])
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// text returns the file's content, without the final newline.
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

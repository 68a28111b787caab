package x402

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"golang.org/x/crypto/sha3"
)

// word is the EVM's unit of encoding. Numbers and addresses are aligned to its end.
type word = [32]byte

// keccak is Ethereum's hash of the concatenated parts. It differs from standard SHA-3 in its padding.
func keccak(parts ...[]byte) (sum word) {
	hash := sha3.NewLegacyKeccak256()
	for _, part := range parts {
		hash.Write(part)
	}
	return word(hash.Sum(nil))
}

func hashText(text string) word { return keccak([]byte(text)) }

func hashWords(words ...word) word {
	parts := make([][]byte, len(words))
	for i := range words {
		parts[i] = words[i][:]
	}
	return keccak(parts...)
}

func number(value uint64) (w word) {
	binary.BigEndian.PutUint64(w[24:], value)
	return w
}

// address encodes an address of 40 hex digits. The caller must know that it is well formed.
func address(text string) (w word) {
	decoded, _ := hex.DecodeString(strings.TrimPrefix(text, "0x"))
	copy(w[12:], decoded)
	return w
}

func toHex(data []byte) string { return "0x" + hex.EncodeToString(data) }

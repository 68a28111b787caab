package modelapi

import "hash/maphash"

// Hasher tells requests apart without keeping any of their content. Its seed is random and never leaves the process, so
// a caller can neither construct a collision nor test a guess against a hash.
type Hasher struct{ seed maphash.Seed }

// NewHasher returns a Hasher with a new seed. Hashes from different Hashers cannot be compared.
func NewHasher() Hasher { return Hasher{maphash.MakeSeed()} }

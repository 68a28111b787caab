package modelapi

import "hash/maphash"

// Hasher tells requests apart without keeping any of their content. Its seed is random and stays in the process,
// so a caller can neither make two requests look alike nor test a guess against a hash.
type Hasher struct{ seed maphash.Seed }

// NewHasher returns one whose hashes mean nothing to any other.
func NewHasher() Hasher { return Hasher{maphash.MakeSeed()} }

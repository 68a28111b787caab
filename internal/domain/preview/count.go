package preview

import "fmt"

// Count returns a number with a noun whose plural ends in s, such as "1 tool" or "2 tools".
func Count[N ~int | ~int64 | ~uint64](count N, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

package election

import (
	"fmt"
	"testing"
	"time"
)

func TestTheClustersTimeIsThatOfMostMachines(t *testing.T) {
	type process struct {
		host  string
		ahead time.Duration
	}
	const wrong = 24 * time.Hour
	now := time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		oldestFirst []process
		want        time.Duration
	}{
		"one machine":                     {[]process{{"a", wrong}}, wrong},
		"one of two has jumped":           {[]process{{"a", wrong}, {"b", 0}}, 0},
		"the newer of two is behind":      {[]process{{"a", 0}, {"b", -wrong}}, 0},
		"one of three has jumped":         {[]process{{"a", wrong}, {"b", 0}, {"c", 0}}, 0},
		"two of three have been set":      {[]process{{"a", 0}, {"b", -wrong}, {"c", -wrong}}, -wrong},
		"many processes on a wrong clock": {[]process{{"a", 0}, {"b", 0}, {"c", wrong}, {"c", wrong}, {"c", wrong}}, 0},
	} {
		votes := map[string]clockVote{}
		for i, p := range c.oldestFirst {
			votes[fmt.Sprint(i)] = clockVote{host: p.host, machine: now.Add(p.ahead), cluster: now, uptime: time.Hour - time.Duration(i)}
		}
		if got := medianTime(votes).Sub(now); got != c.want {
			t.Errorf("%s: it is %v ahead; want %v", name, got, c.want)
		}
	}
}

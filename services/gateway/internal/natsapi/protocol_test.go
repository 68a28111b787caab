package natsapi

import (
	"fmt"
	"testing"
)

func TestParsePublish(t *testing.T) {
	for line, want := range map[string]string{
		"PUB a 5\r\n":          "&{a  0 5} <nil>",
		"pUb\ta  b\t5 \n":      "&{a b 0 5} <nil>",
		"HPUB a 2 5\r\n":       "&{a  2 5} <nil>",
		"hpub a b 2 5\r\n":     "&{a b 2 5} <nil>",
		"PUB a 2097153\r\n":    "<nil> Maximum Payload Violation",
		"HPUB a 6 5\r\n":       "<nil> Parser Error",
		"HPUB a 5\r\n":         "<nil> Parser Error",
		"PUB a -1\r\n":         "<nil> Parser Error",
		"PUB a b c 1\r\n":      "<nil> Parser Error",
		"PUB\r\n":              "<nil> Parser Error",
		"SUB remit.pub 1 \r\n": "<nil> <nil>",
		"\n":                   "<nil> <nil>",
	} {
		if got := fmt.Sprintln(parsePublish([]byte(line))); got != want+"\n" {
			t.Errorf("%q: %s, want %s", line, got, want)
		}
	}
}

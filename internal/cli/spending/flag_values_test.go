package spending

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryAmountFlagTakesWholeMinorUnits(t *testing.T) {
	const want = "whole minor units, such as 10000 for 100.00"
	checked := 0
	for _, command := range []*cobra.Command{tasksOpenCommand(), tasksTopUpCommand()} {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.HasSuffix(flag.Name, "-minor") {
				return
			}
			checked++
			for _, text := range []string{"100.00", "100,00", "0x10", ""} {
				if err := flag.Value.Set(text); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("--%s %q gives %v", flag.Name, text, err)
				}
			}
			if err := flag.Value.Set("0100"); err != nil || flag.Value.String() != "100" {
				t.Errorf("--%s 0100 gives %s, %v", flag.Name, flag.Value, err)
			}
		})
	}
	if checked != 3 {
		t.Errorf("%d flags were checked", checked)
	}
	if _, err := parseMerchants([]string{"shop=100.00"}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("--merchant shop=100.00 gives %v", err)
	}
}

func TestTheFormsOfAnExpiry(t *testing.T) {
	now := time.Date(2027, time.January, 1, 6, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"never":                     {},
		"2d":                        now.AddDate(0, 0, 2),
		"2027-03-31":                time.Date(2027, time.April, 1, 0, 0, 0, 0, time.UTC),
		"2027-01-01T09:00:00+01:00": now.Add(2 * time.Hour),
	} {
		if got, err := parseExpiry(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s gives %v, %v; want %v", text, got, err, want)
		}
	}
	if got, err := parseExpiry("2027-02-30", now); err == nil {
		t.Errorf("30 February gives %v", got)
	}
}

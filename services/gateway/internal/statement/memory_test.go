package statement

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

func TestNoPartOfAFileIsHeldWithoutALimit(t *testing.T) {
	long := strings.Repeat("x", 2*table.MaxUnitBytes)
	var members []string
	for i := range 100 {
		members = append(members, fmt.Sprint(i, long[:60_000], "/"), "")
	}
	for file, want := range map[string]string{
		"nonce,amount_minor,currency\nn,1,EUR\n" + long + ",1,EUR": "line 3: a row or an element is longer than 512 KiB",
		"nonce,amount_minor,currency\n\"" + long:                   "line 2: a row or an element is longer than 512 KiB",
		strings.Repeat("text,", 1001):                              "line 1: the row has more than 1000 columns",
		"<Document>" + long + "</Document>":                        "line 1: a row or an element is longer than 512 KiB",
		`<Document a="` + long + `"/>`:                             "line 1: a row or an element is longer than 512 KiB",
		zipped(members...):                                         "more than 10000 files",
	} {
		if got := read(file, Options{}); !strings.Contains(got, want) {
			t.Errorf("%.50q: %.200s", file, got)
		}
	}
}

func TestAnImportEndsWhenItsMemoryIsRefused(t *testing.T) {
	refusal := errors.New("no memory")
	for _, file := range []string{
		"nonce,amount_minor,currency\n" + strings.Repeat("n,1,EUR\n", 12_000),
		"<BkToCstmrStmt><Stmt><Ntry><NtryDtls>" + strings.Repeat("<TxDtls/>", 2000),
	} {
		left := parserMemory
		_, err := Read(strings.NewReader(file), int64(len(file)), Options{ClaimMemory: func(bytes int) error {
			left -= bytes
			if left < 0 {
				return refusal
			}
			return nil
		}})
		if !errors.Is(err, refusal) {
			t.Errorf("%.50q: %v", file, err)
		}
	}
}

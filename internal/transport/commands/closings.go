package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The commands about closing months.
var (
	PreviewClosing = define[MonthName, api.ClosingPreview](events.Audit, "preview_closing", Slow)
	Close          = define[CloseMonth, events.SignedStatement](events.Audit, "close_month", Slow)
	ListClosings   = define[Page, api.List[api.Closing]](events.Audit, "list_closings", Quick)
	GetStatement   = define[MonthName, events.SignedStatement](events.Audit, "get_statement", Slow)
	// GetJournal returns the journal's CSV file.
	GetJournal = define[MonthName, []byte](events.Audit, "get_journal", Slow)
)

// MonthName names a month of one tenant. An empty Tenant means the key's own, or all tenants if the key has none.
type MonthName struct {
	Month  string `json:"month"`
	Tenant string `json:"tenant"`
}

// CloseMonth asks to close a month.
type CloseMonth struct {
	api.CloseRequest
	Month string `json:"month"`
}

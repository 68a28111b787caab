package edge

import (
	"fmt"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// SetWould says in a response's header what an observed call's answer would have been. It does nothing for nil.
func SetWould(header http.Header, would *api.Would) {
	if would == nil {
		return
	}
	value := fmt.Sprintf("%s; reason=%s", would.Decision, would.Reason)
	if would.Limit != "" {
		value += fmt.Sprintf("; limit=%+q", would.Limit)
	}
	header.Set(api.WouldHeader, value)
}

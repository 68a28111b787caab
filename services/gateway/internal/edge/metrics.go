package edge

import (
	"time"

	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// CountRequest adds a finished request to the metrics, under its route and the code that it ended with.
func CountRequest(route, code string, started time.Time) {
	telemetry.Requests.WithLabelValues(route, code).Inc()
	telemetry.RequestSeconds.WithLabelValues(route).Observe(time.Since(started).Seconds())
}

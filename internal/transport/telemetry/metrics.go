// Package telemetry is what a process tells of itself: metrics, traces and logs. None has arguments or secrets.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Labels take their values from Remit's own lists and never from a caller, so nobody can add series.
var (
	Requests       = counter("requests_total", "Requests to the gateway, by how they ended: ok, or the code of the problem.", "route", "code")
	RequestSeconds = histogram("request_seconds", "Time that the gateway took over a request.", "route")
	Commands       = counter("commands_total", "Commands that a service answered, by how they ended.", "command", "code")
	Decisions      = counter("decisions_total", "Answers to intents and spend requests, without retries.", "decision", "reason")

	Events        = counter("events_total", "Events appended to the log.", "service")
	CommitSeconds = histogram("commit_seconds", "Time from sending a commit until it was durable.", "service")
	Rebuilds      = counter("rebuilds_total", "Times that a service dropped its state after a failure.", "service")
	Active        = gauge("active", "1 if this instance takes the service's commands.", "service")
	Position      = gauge("read_position", "The last position of the log that has been read, by a service or by the projection.", "service")

	ClockOffset      = gauge("clock_offset_seconds", "How far this machine's clock is ahead of the cluster's time.")
	ClockCorrections = gauge("clock_corrections", "Jumps of the clock that were corrected, in the whole log.")

	FailedDeliveries = gauge("failed_deliveries", "Webhooks, cards in Slack and rail calls that were given up on, in the whole log.")
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Namespace: "remit", Name: name, Help: help}, labels)
}

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.NewGaugeVec(prometheus.GaugeOpts{Namespace: "remit", Name: name, Help: help}, labels)
}

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	const shortest, factor, buckets = 0.0005, 2, 16
	return promauto.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: "remit", Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(shortest, factor, buckets),
	}, labels)
}

// Metrics serves them all, with those of the Go runtime and the process.
func Metrics() http.Handler { return promhttp.Handler() }

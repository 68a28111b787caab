// Package telemetry declares Remit's Prometheus metrics, and starts the spans of its traces. The services, the bus and
// the runner record into it, and package app exports both. Neither ever holds a call's arguments or a secret.
package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// A label's values come from Remit's own fixed lists and never from a request, so no caller can create new series.
var (
	Requests       = counter("requests_total", "Requests to the gateway, by route and result: ok, or the error code.", "route", "code")
	RequestSeconds = histogram("request_seconds", "Time that the gateway took to answer a request.", "route")
	Commands       = counter("commands_total", "Commands that a service answered, by result: ok, or the error code.", "command", "code")
	Decisions      = counter("decisions_total", "Decisions on intents and spend requests, not counting retries.", "decision", "reason")

	TokenExchanges = counter("token_exchanges_total", "Token exchanges, by result: ok, or why the exchange was refused.", "result")

	WouldRefuse        = counter("would_refuse_total", "Calls allowed only by observing, by the policy's own answer.", "decision", "reason")
	ObserveEntries     = gauge("observe_entries", "Entries under the policy's observe that are in effect.")
	ObserveSecondsLeft = gauge("observe_seconds_left", "Time until the first entry under observe ends. Absent if there is none.")

	Events        = counter("events_total", "Events appended to the log.", "service")
	CommitSeconds = histogram("commit_seconds", "Time from sending a commit until it was durable.", "service")
	Rebuilds      = counter("rebuilds_total", "Times that a service dropped its state and rebuilt it after a failure.", "service")
	Active        = gauge("active", "1 if this is the service's active instance, and otherwise 0.", "service")
	Position      = gauge("read_position", "The last position of the log that a service, or the projection, has read.", "service")

	ClockOffset      = gauge("clock_offset_seconds", "How far this machine's clock is ahead of the cluster's time.")
	ClockCorrections = gauge("clock_corrections", "Clock jumps that were corrected, counted over the whole log.")

	FailedDeliveries = gauge("failed_deliveries", "Webhooks, Slack messages and rail calls that were abandoned, counted over the whole log.")
)

// A histogram's buckets double from half a millisecond to about 16 seconds.
const (
	firstBucketSeconds = 0.0005
	bucketFactor       = 2
	bucketCount        = 16
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Namespace: "remit", Name: name, Help: help}, labels)
}

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.NewGaugeVec(prometheus.GaugeOpts{Namespace: "remit", Name: name, Help: help}, labels)
}

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := prometheus.ExponentialBuckets(firstBucketSeconds, bucketFactor, bucketCount)
	return promauto.NewHistogramVec(prometheus.HistogramOpts{Namespace: "remit", Name: name, Help: help, Buckets: buckets}, labels)
}

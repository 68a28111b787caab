package api

import "time"

// Role is the state of one instance of a service in that service's election. It is unrelated to the role of a key.
type Role string

// The roles of an instance.
const (
	// RoleStarting means that the instance is reading the log, after a start or a failure.
	RoleStarting Role = "starting"
	// RoleStandby means that the instance follows the log, and is ready to take over.
	RoleStandby Role = "standby"
	// RoleTakingOver means that the instance is about to become active.
	RoleTakingOver Role = "taking_over"
	// RoleActive means that the instance makes the service's decisions.
	RoleActive Role = "active"
	// RoleSilent means that the instance has sent no heartbeat for longer than its lease.
	RoleSilent Role = "silent"
	// RoleLeft means that the instance has shut down. Such an instance is not listed.
	RoleLeft Role = "left"
)

// Instance is one running copy of a service.
type Instance struct {
	Service string `json:"service"`
	// ID changes each time the instance's process starts.
	ID      string `json:"instance"`
	Host    string `json:"host"`
	Version string `json:"version"`
	Role    Role   `json:"role"`
	// Position is the last log position that the instance has read.
	Position uint64 `json:"position"`
	// Lag is the distance from Position to the last position that the instance needs to read.
	Lag uint64 `json:"lag"`
	// SilentMS is the time since the instance's last heartbeat, in milliseconds.
	SilentMS int64 `json:"silent_ms"`
	// Fault describes the instance's current failure, if it has one.
	Fault string `json:"fault,omitempty"`
	// ClockOffsetMS is how many milliseconds the machine's clock is ahead of the time that the instance uses, which is
	// the time that most machines agree on.
	ClockOffsetMS int64 `json:"clock_offset_ms"`
}

// Status is the health of a Remit installation, as one gateway sees it.
type Status struct {
	// Faults lists current failures, such as a service with no active instance, a full disk or a ClickHouse outage.
	Faults      []string   `json:"faults"`
	LogPosition uint64     `json:"log_position"`
	Instances   []Instance `json:"instances"`
	// Projection is null while ClickHouse or the audit service is unavailable.
	Projection *Projection `json:"projection"`
	// FailedDeliveries is null while the audit service is unavailable.
	FailedDeliveries *FailedDeliveries `json:"failed_deliveries"`
	ClockCorrections ClockCorrections  `json:"clock_corrections"`
	// Observing lists the entries under the policy's observe that are in effect, with the first to end first.
	Observing []Observe `json:"observing"`
}

// ClockCorrections summarizes the jumps of the clock that the log has recorded.
type ClockCorrections struct {
	Total  int              `json:"total"`
	Latest *ClockCorrection `json:"latest,omitzero"`
}

// ClockCorrection says that the clock showed To when the log's time was From.
type ClockCorrection struct {
	Position uint64    `json:"position"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
}

// MaxFailedDeliveries limits the number of failed deliveries that a Status lists.
const MaxFailedDeliveries = 20

// FailedDeliveries summarizes the outbound messages that Remit has stopped retrying.
type FailedDeliveries struct {
	// Total counts the failed deliveries in the entire log.
	Total int `json:"total"`
	// Latest lists the most recent ones, newest first.
	Latest []FailedDelivery `json:"latest"`
}

// FailedDelivery is a webhook, a Slack message or a call to a rail that Remit could not deliver.
type FailedDelivery struct {
	DeliveryID  string    `json:"delivery_id"`
	Destination string    `json:"destination"`
	Topic       string    `json:"topic"`
	Tenant      string    `json:"tenant,omitempty"`
	Cause       string    `json:"cause"`
	FailedAt    time.Time `json:"failed_at"`
}

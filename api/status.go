package api

import "time"

// Role is what an instance of a service is doing.
type Role string

// The roles of an instance.
const (
	// RoleStarting reads the log, at a start or after a failure.
	RoleStarting   Role = "starting"
	RoleStandby    Role = "standby"
	RoleTakingOver Role = "taking_over"
	RoleActive     Role = "active"
	// RoleSilent has not been heard for longer than its lease. RoleLeft has said goodbye, and is not listed.
	RoleSilent Role = "silent"
	RoleLeft   Role = "left"
)

// Instance is one running copy of a service.
type Instance struct {
	Service string `json:"service"`
	// ID is new with each start of its process.
	ID      string `json:"instance"`
	Host    string `json:"host"`
	Version string `json:"version"`
	Role    Role   `json:"role"`
	// Position is the last of the log that it has read, and Lag how many positions later the last that it should read is.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
	// SilentMS is how long ago it was heard.
	SilentMS int64  `json:"silent_ms"`
	Fault    string `json:"fault,omitempty"`
	// ClockOffsetMS is how far its machine's clock is ahead of the time that it goes by, which is that of most machines.
	ClockOffsetMS int64 `json:"clock_offset_ms"`
}

// Status is how Remit is doing, as one gateway sees it.
type Status struct {
	// Faults says what is wrong: a service with no active instance, a full disk, an outage of ClickHouse.
	Faults      []string   `json:"faults"`
	LogPosition uint64     `json:"log_position"`
	Instances   []Instance `json:"instances"`
	// Projection is nil while ClickHouse or the audit service is away, and FailedDeliveries while the latter is.
	Projection       *Projection       `json:"projection"`
	FailedDeliveries *FailedDeliveries `json:"failed_deliveries"`
	ClockCorrections ClockCorrections  `json:"clock_corrections"`
}

// ClockCorrections is the jumps of the clock that the log has recorded.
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

// MaxFailedDeliveries bounds those that are listed.
const MaxFailedDeliveries = 20

// FailedDeliveries is what Remit has given up on.
type FailedDeliveries struct {
	// Total counts those in the whole log.
	Total int `json:"total"`
	// Latest has the newest first.
	Latest []FailedDelivery `json:"latest"`
}

// FailedDelivery is a webhook, a card in Slack or a rail call that was not taken.
type FailedDelivery struct {
	DeliveryID  string    `json:"delivery_id"`
	Destination string    `json:"destination"`
	Topic       string    `json:"topic"`
	Tenant      string    `json:"tenant,omitempty"`
	Cause       string    `json:"cause"`
	FailedAt    time.Time `json:"failed_at"`
}

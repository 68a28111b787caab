package api

import "time"

// Diagnosis is the result of checking a set-up.
type Diagnosis struct {
	Findings []SetupFinding `json:"findings"`
	// Time is what the gateway's clock showed when it answered.
	Time time.Time `json:"time,omitzero"`
}

// SetupFinding is the result of one check of a set-up. It never holds a secret.
type SetupFinding struct {
	// Group is the part of the set-up that was checked, such as Models or Slack, and Name is the thing in it.
	Group   string      `json:"group"`
	Name    string      `json:"name"`
	Status  SetupStatus `json:"status"`
	Message string      `json:"message"`
	// Fix says what to do about a warning or a failure, or how to make a skipped check possible.
	Fix string `json:"fix,omitempty"`
}

// SetupStatus says how a check of a set-up came out.
type SetupStatus string

// The statuses of a SetupFinding.
const (
	SetupOK SetupStatus = "ok"
	// SetupSkipped means that the thing is not in use, or that there is no harmless way to check it.
	SetupSkipped SetupStatus = "skipped"
	// SetupWarning means that the thing works for now or in part, or that the check could not tell.
	SetupWarning SetupStatus = "warning"
	// SetupFailure means that something which the policy or the settings ask for does not work.
	SetupFailure SetupStatus = "failure"
)

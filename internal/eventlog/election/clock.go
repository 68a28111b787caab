package election

import (
	"log/slog"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// MaxClockOffset is how far a machine's clock may be from the cluster's before its processes stop using it.
const MaxClockOffset = time.Second

// clockReport is the time that a process reports with each heartbeat.
type clockReport struct {
	// Machine is the machine's clock, and Cluster is the time that the process uses.
	Machine time.Time `json:"machine"`
	Cluster time.Time `json:"cluster"`
	// UptimeMS is how long it has run.
	UptimeMS int64 `json:"uptime_ms"`
}

// clockVote is one process's clockReport, advanced to the moment at which all votes are compared.
type clockVote struct {
	host             string
	machine, cluster time.Time
	uptime           time.Duration
}

// Clock reads the cluster's time: this machine's clock, unless most machines disagree with it.
func (r *Members) Clock() clock.Reading {
	reading := r.machineClock()
	if agreed := r.agreed.Load(); agreed != nil {
		if step := reading.StepSince(*agreed); step.Abs() > MaxClockOffset {
			reading.Time = reading.Time.Add(-step)
		}
	}
	return reading
}

func (r *Members) machineClock() clock.Reading {
	if r.MachineClock != nil {
		return r.MachineClock()
	}
	return clock.System()
}

func (r *Members) reportClock() clockReport {
	machine := r.machineClock()
	return clockReport{Machine: machine.Time, Cluster: r.Clock().Time, UptimeMS: machine.Uptime.Milliseconds()}
}

// agreeOnTime sets the cluster's time to the median of the machines' clocks. A delayed heartbeat looks like a slow
// clock, so a different time is adopted only after it has been the median for a whole lease. A process that has just
// started adopts it at once. The lock must be held.
func (r *Members) agreeOnTime(now time.Time) {
	machine, current := r.machineClock(), r.Clock()
	votes := map[string]clockVote{}
	for _, instances := range r.instances {
		for _, m := range instances {
			if age := now.Sub(m.receivedAt); age <= Lease && !m.Clock.Machine.IsZero() {
				uptime := time.Duration(m.Clock.UptimeMS)*time.Millisecond + age
				votes[m.ID] = clockVote{m.Host, m.Clock.Machine.Add(age), m.Clock.Cluster.Add(age), uptime}
			}
		}
	}
	votes[r.ID] = clockVote{r.host, machine.Time, current.Time, machine.Uptime}

	median := clock.Reading{Time: medianTime(votes), Uptime: machine.Uptime}
	if machine.StepSince(median).Abs() <= MaxClockOffset/2 {
		median = machine
	}
	switch {
	case median.StepSince(current).Abs() <= MaxClockOffset || now.Sub(r.joinedAt) < Lease:
		r.agreed.Store(&median)
		r.proposed = clock.Reading{}
	case r.proposed.Time.IsZero() || median.StepSince(r.proposed).Abs() > MaxClockOffset:
		r.proposed = median
	case median.Uptime-r.proposed.Uptime >= Lease:
		r.agreed.Store(&median)
	}
	r.noteOffset(machine.StepSince(*r.agreed.Load()))
}

func (r *Members) noteOffset(offset time.Duration) {
	telemetry.ClockOffset.WithLabelValues().Set(offset.Seconds())
	isWrong := IsClockWrong(offset)
	if isWrong && !r.clockIsWrong {
		slog.Error("this machine's clock differs from the cluster's time, and is not used", "ahead_by", offset.Round(time.Millisecond).String())
	} else if !isWrong && r.clockIsWrong {
		slog.Info("this machine's clock agrees with the cluster's time again")
	}
	r.clockIsWrong = isWrong
}

// IsClockWrong reports whether a machine's offset from the cluster's time is more than delays can explain.
func IsClockWrong(offset time.Duration) bool { return offset.Abs() > 2*MaxClockOffset }

// medianTime gives each host one vote, however many processes it runs. With an even number of hosts, it picks the
// middle time that is nearer to the oldest process's. So of two machines, the one whose clock has jumped is outvoted.
func medianTime(votes map[string]clockVote) time.Time {
	oldest, byHost := clockVote{uptime: -1}, map[string][]time.Time{}
	for _, vote := range votes {
		byHost[vote.host] = append(byHost[vote.host], vote.machine)
		if vote.uptime > oldest.uptime {
			oldest = vote
		}
	}
	var hosts []time.Time
	for _, times := range byHost {
		hosts = append(hosts, middle(times, oldest.cluster))
	}
	return middle(hosts, oldest.cluster)
}

func middle(times []time.Time, near time.Time) time.Time {
	slices.SortFunc(times, time.Time.Compare)
	lower, upper := times[(len(times)-1)/2], times[len(times)/2]
	if upper.Sub(near).Abs() < lower.Sub(near).Abs() {
		return upper
	}
	return lower
}

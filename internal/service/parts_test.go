package service_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

func TestAStandbyReplacesAnInstanceThatIsStuck(t *testing.T) {
	server, machine := testbed.StartNATS(t), testbed.NewClock()
	start := func() (*election.Members, *runner.Runner[*catalog.Catalog]) {
		members := testbed.Must(election.Join(server.Conn, election.Process{MachineClock: machine.Read}))
		platform := service.Platform{Log: server.Journal(), Bus: &bus.Bus{Conn: server.Conn, Members: members}}
		r := service.NewRunner(platform, events.Ledger, catalog.New)
		started := make(chan struct{})
		var running sync.WaitGroup
		running.Go(func() { _ = service.Parts{Runner: r}.Run(t.Context(), platform, func() { close(started) }) })
		t.Cleanup(running.Wait)
		<-started
		return members, r
	}
	first, stuck := start()
	second, _ := start()
	isActive := func(instance *election.Members) bool {
		return second.Leadership(events.Ledger).Active.ID == instance.ID
	}
	testbed.Eventually(t, "the first is active", func() bool { return isActive(first) })

	freed, free := context.WithCancel(t.Context())
	defer free()
	go func() {
		_ = stuck.Peek(func(*catalog.Catalog, time.Time) error {
			<-freed.Done()
			return nil
		})
	}()
	testbed.Eventually(t, "it counts as stalled", func() bool {
		machine.Skip(time.Second)
		return !stuck.Ready()
	})
	testbed.Eventually(t, "the standby takes over", func() bool { return isActive(second) })
	free()
	testbed.Eventually(t, "it is ready again", stuck.Ready)
	if !isActive(second) {
		t.Error("it has taken its service back")
	}
}

func TestAProcessWhoseClockJumpsGoesByTheOthers(t *testing.T) {
	conn, clocks := testbed.StartNATS(t).Conn, []*testbed.Clock{testbed.NewClock(), testbed.NewClock(), testbed.NewClock()}
	var all []*election.Members
	var beating sync.WaitGroup
	t.Cleanup(beating.Wait)
	for _, machine := range clocks {
		members := testbed.Must(election.Join(conn, election.Process{MachineClock: machine.Read}))
		all = append(all, members)
		beating.Go(func() {
			members.Candidate(bus.Gateway, true, func() election.Health { return election.Health{} }).Run(t.Context())
		})
	}
	daysAhead := func(members *election.Members) time.Duration {
		return time.Until(members.Clock().Time).Round(24*time.Hour) / (24 * time.Hour)
	}
	testbed.Eventually(t, "all have heard each other", func() bool {
		return !slices.ContainsFunc(all, func(members *election.Members) bool { return len(members.Instances()) < len(all) })
	})
	clocks[0].Step(24 * time.Hour)
	testbed.Eventually(t, "the others are told", func() bool {
		return slices.ContainsFunc(all[1].Instances(), func(instance api.Instance) bool { return instance.ClockOffsetMS > time.Hour.Milliseconds() })
	})
	if got := daysAhead(all[0]); got != 0 {
		t.Errorf("by itself it goes %d days ahead", got)
	}
	clocks[1].Step(24 * time.Hour)
	testbed.Eventually(t, "the last follows the majority", func() bool { return daysAhead(all[2]) == 1 })
}

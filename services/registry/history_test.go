package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestEachVersionsPolicyIsFoundHoweverItsEventsFallIntoCommits(t *testing.T) {
	s, all, inForce := newState(), []events.Event{}, map[uint64]uint64{}
	record := func(caused ...events.Data) {
		s.record(t, caused...)
		inForce[s.Version] = s.PolicyVersion
		for _, data := range caused {
			all = append(all, events.Event{Time: now, Data: data})
		}
	}
	record(testbed.Must(s.adoptRoot(credentials{"root", "root"}, now))...)
	for n, tenants := range []int{1, 20_000, 2, 20_000} {
		text := new(strings.Builder)
		for i := range tenants {
			fmt.Fprintf(text, "\n  - {tenant_id: t%d-%d}", n, i)
		}
		proposed := testbed.Must(parseProposal(file("version: 1\ntenants:"+text.String()), func(string) bool { return true }))
		caused, _, err := s.apply("root", proposed, now)
		if err != nil || (tenants > 2 && len(caused) < 3) {
			t.Fatalf("a policy of %d tenants gives %d events, %v", tenants, len(caused), err)
		}
		record(caused...)
		record(&events.KeyRevoked{Revision: s.revision(events.Actor{}), KeyID: "nobody"})
	}

	for _, perCommit := range []int{1, 2, 3} {
		var seen history
		var log []*events.Commit
		for rest := all; len(rest) > 0; rest = rest[len(log[len(log)-1].Stored):] {
			commit, _, _ := events.NewCommit(events.Registry, events.Hash{}, 0, rest[:min(perCommit, len(rest))])
			log = append(log, commit.At(uint64(len(log)+1)))
			testbed.Must(0, seen.observe(log[len(log)-1]))
		}
		for version, want := range inForce {
			past, stored := catalog.New(), seen.inForceAt(version)
			for _, position := range stored.positions {
				testbed.Must(0, stored.restore(past, log[position-1]))
			}
			if past.PolicyVersion != want {
				t.Errorf("with %d events to a commit, version %d has the policy of %d, want %d", perCommit, version, past.PolicyVersion, want)
			}
		}
	}
}

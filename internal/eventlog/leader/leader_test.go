package leader

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyALeaderInTouchWithAMajorityIsBelieved(t *testing.T) {
	peer := func(name string, active time.Duration) *jetstream.PeerInfo {
		return &jetstream.PeerInfo{Name: name, Active: active}
	}
	type peers = []*jetstream.PeerInfo
	for _, test := range []struct {
		server   string
		replicas int
		leader   string
		peers    peers
		want     bool
	}{
		{"the only server", 1, "a", nil, true},
		{"a leader", 3, "a", peers{peer("b", time.Second), peer("c", time.Second)}, true},
		{"a leader with one peer down", 3, "a", peers{peer("b", time.Second), peer("c", time.Hour)}, true},
		{"a leader that is cut off", 3, "a", peers{peer("b", 4*time.Second), peer("c", 4*time.Second)}, false},
		{"a leader that has seen nobody", 3, "a", peers{peer("b", 0), peer("c", 0)}, false},
		{"a leader of five with one peer", 5, "a", peers{peer("b", 1), peer("c", time.Hour), peer("d", 0), peer("e", 0)}, false},
		{"a server that knows no leader", 3, "", peers{peer("a", 1), peer("b", 1), peer("c", 1)}, false},
		{"a follower", 3, "b", peers{peer("b", 1), peer("c", 1)}, false},
	} {
		info := &jetstream.StreamInfo{
			Config:  jetstream.StreamConfig{Replicas: test.replicas},
			Cluster: &jetstream.ClusterInfo{Leader: test.leader, Replicas: test.peers},
		}
		if got := isFromLeader(info); got != test.want {
			t.Errorf("%s: got %t", test.server, got)
		}
	}
}

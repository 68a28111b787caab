// Package leader tells a stream's current leader from a NATS server whose copy of the stream may be behind. The journal
// and the payload store use it before they conclude that something is not in a stream.
//
// Two kinds of server answer requests with old data. A server that has just started or rejoined the cluster gives a
// stream's state until it hears of the leader. A leader that has been cut off goes on answering for up to twenty seconds,
// although the others elect a new one after four.
package leader

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// lease is how recently a leader must have heard from a majority. It is below the four seconds for which NATS
	// servers wait before they elect another leader, and above their heartbeat of one second.
	lease = 3 * time.Second
	// retryInterval is the pause after an answer from another server.
	retryInterval = 20 * time.Millisecond
	// timeout limits the wait for the leader's answer.
	timeout = 2 * time.Second
)

var errNoLeader = errors.New("no NATS server is known to lead the stream")

// State returns a stream's state as its leader has it.
func State(ctx context.Context, js jetstream.JetStream, name string) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		stream, err := js.Stream(ctx, name) // Info on a shared handle is not safe for concurrent use
		if err != nil {
			return jetstream.StreamState{}, err
		}
		if info := stream.CachedInfo(); isFromLeader(info) {
			return info.State, nil
		}
		select {
		case <-ctx.Done():
			return jetstream.StreamState{}, errNoLeader
		case <-time.After(retryInterval):
		}
	}
}

// Confirm returns nil if a stream has no replicas, or if this client can reach its leader. NATS does not say which server
// has answered a request for a message, so call Confirm before a request whose answer must not come from a leader that
// has been cut off.
func Confirm(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) error {
	config := stream.CachedInfo().Config
	if config.Replicas <= 1 {
		return nil
	}
	_, err := State(ctx, js, config.Name)
	return err
}

// isFromLeader reports whether the server that gave the info leads the stream, and holds its lease. A server lists every
// replica but itself.
func isFromLeader(info *jetstream.StreamInfo) bool {
	if info.Config.Replicas <= 1 || info.Cluster == nil {
		return true
	}
	inTouch := 1
	for _, peer := range info.Cluster.Replicas {
		if peer.Name == info.Cluster.Leader {
			return false
		}
		everSeen := peer.Active > 0 || peer.Current
		if everSeen && peer.Active < lease {
			inTouch++
		}
	}
	return info.Cluster.Leader != "" && inTouch > info.Config.Replicas/2
}

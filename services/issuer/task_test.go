package issuer

import (
	"bytes"
	"slices"
	"testing"

	"github.com/remit-gateway/remit/events"
)

func TestEveryRailForgetsOneTokenOfAnOpenTask(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.prepare()
		c.pay("first", 600)
		c.resume()
		mentionsToken := func() bool { return bytes.Contains(slices.Concat(c.snapshots.Capture(c.state)...), []byte(c.nonce)) }
		remembered := mentionsToken()
		c.append(events.Ledger, &events.TaskTokenForgotten{TokenRef: events.TokenRef{TaskRef: testTask, Nonce: c.nonce}})
		if !remembered || mentionsToken() {
			t.Errorf("the state has the nonce before the token is forgotten: %t, and after: %t", remembered, mentionsToken())
		}
	})
}

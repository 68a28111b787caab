package natsd_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func openStream(t *testing.T, disk *testbed.Disk) (*natsd.Store, jetstream.JetStream, jetstream.Stream) {
	store := testbed.Must(natsd.OpenStore(filepath.Join(disk.Dir, "nats")))
	t.Cleanup(store.Close)
	conn := testbed.Must(natsd.Connect(store))
	t.Cleanup(conn.Close)
	js := testbed.Must(jetstream.New(conn))
	return store, js, testbed.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}))
}

func TestTheReserveIsKeptAndSpaceThatIsFreedLaterIsUsed(t *testing.T) {
	t.Parallel()
	disk := testbed.MountDisk(t)
	disk.Fill(natsd.Reserve - 1<<20)
	if _, err := natsd.OpenStore(filepath.Join(disk.Dir, "nats")); !errors.Is(err, natsd.ErrFull) {
		t.Fatalf("a start below the reserve: %v", err)
	}
	disk.Fill(natsd.Reserve + 2<<20)
	store, js, _ := openStream(t, disk)
	disk.Free()
	for range 100 { // 50 MiB
		testbed.Must(js.Publish(t.Context(), "s", make([]byte, 512<<10)))
	}
	testbed.Eventually(t, "the disk counts as full", func() bool { return errors.Is(store.Room(), natsd.ErrFull) })
	testbed.Must(0, js.DeleteStream(t.Context(), "s"))
	testbed.Eventually(t, "there is room", func() bool { return store.Room() == nil })
	if js.Conn().Stats().Reconnects != 0 {
		t.Error("the server was replaced, though no write had failed")
	}
}

func TestAfterAFailedWriteTheStreamGoesOnFromItsLastWholeMessage(t *testing.T) {
	t.Parallel()
	disk := testbed.MountDisk(t)
	store, js, stream := openStream(t, disk)
	for position := range uint64(3) {
		message := bytes.Repeat([]byte{byte(position)}, 10_000)
		disk.Fill(4096) // so that a part of the message is written
		ctx, giveUp := context.WithTimeout(t.Context(), 500*time.Millisecond)
		_, err := js.Publish(ctx, "s", message)
		if giveUp(); err == nil {
			t.Fatal("a write to a full disk was acknowledged")
		}
		testbed.Eventually(t, "the disk counts as full", func() bool { return errors.Is(store.Room(), natsd.ErrFull) })
		disk.Free()
		testbed.Eventually(t, "the connection has found a new server", func() bool {
			return store.Room() == nil && js.Conn().Stats().Reconnects == position+1
		})
		testbed.Must(js.Publish(t.Context(), "s", message, jetstream.WithExpectLastSequence(position)))
	}
	for position := range uint64(3) {
		if got := testbed.Must(stream.GetMsg(t.Context(), position+1)).Data; !bytes.Equal(got, bytes.Repeat([]byte{byte(position)}, 10_000)) {
			t.Errorf("message %d is not what was written", position+1)
		}
	}
}

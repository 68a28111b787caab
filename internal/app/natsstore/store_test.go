package natsstore_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func openStream(t *testing.T, disk *testbed.Disk) (*natsstore.Store, jetstream.JetStream, jetstream.Stream) {
	store := testbed.Must(natsstore.Open(filepath.Join(disk.Dir, "nats")))
	t.Cleanup(store.Close)
	conn := testbed.Must(natsd.Connect(store))
	t.Cleanup(conn.Close)
	js := testbed.Must(jetstream.New(conn))
	return store, js, testbed.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}))
}

func TestMinFreeBytesAreKeptFreeAndSpaceThatIsFreedLaterIsUsed(t *testing.T) {
	t.Parallel()
	disk := testbed.MountDisk(t)
	disk.Fill(natsstore.MinFreeBytes - 1<<20)
	if _, err := natsstore.Open(filepath.Join(disk.Dir, "nats")); !errors.Is(err, natsstore.ErrFull) {
		t.Fatalf("a start with too little free space: %v", err)
	}
	disk.Fill(natsstore.MinFreeBytes + 2<<20)
	store, js, _ := openStream(t, disk)
	disk.Free()
	for range 100 { // 50 MiB
		testbed.Must(js.Publish(t.Context(), "s", make([]byte, 512<<10)))
	}
	testbed.Eventually(t, "the disk counts as full", func() bool { return errors.Is(store.CheckSpace(), natsstore.ErrFull) })
	testbed.Must(0, js.DeleteStream(t.Context(), "s"))
	testbed.Eventually(t, "there is room", func() bool { return store.CheckSpace() == nil })
	if js.Conn().Stats().Reconnects != 0 {
		t.Error("the server was replaced, though no write had failed")
	}
}

func TestAfterAFailedWriteTheStreamGoesOnFromItsLastCompleteMessage(t *testing.T) {
	t.Parallel()
	disk := testbed.MountDisk(t)
	store, js, stream := openStream(t, disk)
	for position := range uint64(3) {
		message := bytes.Repeat([]byte{byte(position)}, 10_000)
		disk.Fill(4096) // so that a part of the message is written
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		_, err := js.Publish(ctx, "s", message)
		cancel()
		if err == nil {
			t.Fatal("a write to a full disk was acknowledged")
		}
		testbed.Eventually(t, "the disk counts as full", func() bool { return errors.Is(store.CheckSpace(), natsstore.ErrFull) })
		disk.Free()
		testbed.Eventually(t, "the connection has found a new server", func() bool {
			return store.CheckSpace() == nil && js.Conn().Stats().Reconnects == position+1
		})
		testbed.Must(js.Publish(t.Context(), "s", message, jetstream.WithExpectLastSequence(position)))
	}
	for position := range uint64(3) {
		if got := testbed.Must(stream.GetMsg(t.Context(), position+1)).Data; !bytes.Equal(got, bytes.Repeat([]byte{byte(position)}, 10_000)) {
			t.Errorf("message %d is not what was written", position+1)
		}
	}
}

package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file is a client for JetStream's stream snapshots, because nats.go has none. Unlike a copy of the messages, a
// snapshot keeps each message's position, time and lifetime.

const (
	// replyTimeout limits the wait for each single reply or chunk from the server, however large the stream is.
	replyTimeout = time.Minute
	// uploadBlockBytes is the size of the compressed blocks that the server unpacks one at a time. It syncs each
	// message, and abandons a restore if one block takes five seconds. On a slow disk the 1 MiB blocks of its own
	// snapshots do take that long, so they are recompressed into smaller ones.
	uploadBlockBytes = 32 << 10

	// A chunk that finds no subscriber is sent up to maxChunkRetries more times, chunkRetryDelay apart.
	maxChunkRetries = 100
	chunkRetryDelay = 20 * time.Millisecond
)

// download writes a snapshot of a stream, and returns the stream's description. It fails if a chunk may have been lost.
func download(ctx context.Context, conn *nats.Conn, stream string, to io.Writer) (info streamInfo, err error) {
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return info, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // it fails only with the connection
	reconnects := conn.Stats().Reconnects
	wanted := server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject, NoConsumers: true}
	if err := requestJSON(ctx, conn, fmt.Sprintf(server.JSApiStreamSnapshotT, stream), wanted, &info); err != nil {
		return info, err
	}
	sawLastChunk := false
	for number := 1; ; number++ {
		waiting, cancel := context.WithTimeout(ctx, replyTimeout)
		chunk, err := chunks.NextMsgWithContext(waiting)
		cancel()
		if err != nil {
			return info, err
		}
		// An empty message ends the snapshot, and its status says whether that was a success.
		isEnd := len(chunk.Data) == 0
		status := chunk.Header.Get("Status")
		switch {
		case isEnd && status != "" && status != "204":
			return info, fmt.Errorf("NATS gave up: %s", chunk.Header.Get("Description"))
		case conn.Stats().Reconnects != reconnects:
			return info, errors.New("the connection to NATS broke")
		case isEnd:
			return info, nil
		case sawLastChunk || (chunk.Reply != "" && !strings.HasSuffix(chunk.Reply, fmt.Sprint(".", number))):
			return info, errors.New("a chunk of the snapshot was lost on its way from NATS")
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return info, err
		}
		// Every chunk but the last has a numbered reply subject, and must be acknowledged there.
		sawLastChunk = chunk.Reply == ""
		if !sawLastChunk {
			if err := chunk.Respond(nil); err != nil {
				return info, err
			}
		}
	}
}

// upload creates a stream from a snapshot. After an error a part of the stream may be there.
func upload(ctx context.Context, conn *nats.Conn, info streamInfo, snapshot io.Reader) error {
	var accepted struct {
		Subject string `json:"deliver_subject"`
	}
	if err := requestJSON(ctx, conn, fmt.Sprintf(server.JSApiStreamRestoreT, info.Config.Name), info, &accepted); err != nil {
		return err
	}
	blocks := s2.NewWriter(chunkSender{ctx, conn, accepted.Subject}, s2.WriterBlockSize(uploadBlockBytes), s2.WriterConcurrency(1))
	_, err := io.Copy(blocks, s2.NewReader(snapshot))
	if err == nil {
		err = blocks.Close()
	}
	// An empty message ends the upload. It is also sent after a failure, so that the server releases the stream at
	// once.
	_, endErr := request(context.WithoutCancel(ctx), conn, accepted.Subject, nil)
	return cmp.Or(err, endErr)
}

// chunkSender sends each Write as one chunk of an upload, and waits until the server has acknowledged it.
type chunkSender struct {
	ctx     context.Context
	conn    *nats.Conn
	subject string
}

func (c chunkSender) Write(chunk []byte) (int, error) {
	if len(chunk) == 0 { // an empty message would end the upload
		return 0, nil
	}
	// In a cluster, the server can report that it is ready before its subscription has reached the node that this
	// client is connected to. The chunk is then sent again.
	return backoff.RetryWithData(func() (int, error) {
		_, err := request(c.ctx, c.conn, c.subject, chunk)
		if errors.Is(err, nats.ErrNoResponders) {
			return 0, err
		}
		if err != nil {
			return 0, backoff.Permanent(err)
		}
		return len(chunk), nil
	}, backoff.WithMaxRetries(backoff.NewConstantBackOff(chunkRetryDelay), maxChunkRetries))
}

// requestJSON is request with a body and a reply in JSON. NATS's types are written for encoding/json, hence the options.
func requestJSON(ctx context.Context, conn *nats.Conn, subject string, body, reply any) error {
	encoded, err := json.Marshal(body, jsonv1.DefaultOptionsV1())
	if err != nil {
		return err
	}
	data, err := request(ctx, conn, subject, encoded)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, reply, jsonv1.DefaultOptionsV1())
}

// request sends a request to JetStream's API. It returns the reply, or the error that the reply holds.
func request(ctx context.Context, conn *nats.Conn, subject string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err != nil || len(reply.Data) == 0 {
		return nil, err
	}
	var failure struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &failure, jsonv1.DefaultOptionsV1()); err != nil {
		return nil, err
	}
	if failure.Error != nil {
		return nil, failure.Error
	}
	return reply.Data, nil
}

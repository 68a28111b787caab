package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's snapshots keep each message's position, time and lifetime. nats.go has no client for them.

const (
	// answerPatience is for each answer of the server, however large the stream.
	answerPatience = time.Minute
	// uploadBlockBytes is how much the server unpacks at once. It syncs each message, and gives a restore up if one block
	// takes five seconds, as the 1 MiB blocks of its own snapshots do on a slow disk.
	uploadBlockBytes = 32 << 10
)

// download writes a snapshot of a stream.
func download(ctx context.Context, conn *nats.Conn, stream string, to io.Writer) (head streamHead, err error) {
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return head, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // it fails only with the connection
	reconnects := conn.Stats().Reconnects
	request := server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject, NoConsumers: true}
	if err := call(ctx, conn, fmt.Sprintf(server.JSApiStreamSnapshotT, stream), request, &head); err != nil {
		return head, err
	}
	for number, ended := 1, false; ; number++ {
		waiting, cancel := context.WithTimeout(ctx, answerPatience)
		chunk, err := chunks.NextMsgWithContext(waiting)
		cancel()
		switch {
		case err != nil:
			return head, err
		case len(chunk.Data) == 0 && !slices.Contains([]string{"", "204"}, chunk.Header.Get("Status")):
			return head, fmt.Errorf("NATS gave up: %s", chunk.Header.Get("Description"))
		case conn.Stats().Reconnects != reconnects:
			return head, errors.New("the connection to NATS broke")
		case len(chunk.Data) == 0:
			return head, nil
		case ended || chunk.Reply != "" && !strings.HasSuffix(chunk.Reply, fmt.Sprint(".", number)):
			return head, errors.New("a part was lost on its way from NATS")
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return head, err
		}
		// All but the last are numbered, and ask to be acknowledged.
		if ended = chunk.Reply == ""; !ended {
			if err := chunk.Respond(nil); err != nil {
				return head, err
			}
		}
	}
}

// upload creates a stream from a snapshot. After an error a part of the stream may be there.
func upload(ctx context.Context, conn *nats.Conn, head streamHead, snapshot io.Reader) error {
	var accepted struct {
		Subject string `json:"deliver_subject"`
	}
	if err := call(ctx, conn, fmt.Sprintf(server.JSApiStreamRestoreT, head.Config.Name), head, &accepted); err != nil {
		return err
	}
	blocks := s2.NewWriter(chunkSender{ctx, conn, accepted.Subject}, s2.WriterBlockSize(uploadBlockBytes), s2.WriterConcurrency(1))
	_, err := io.Copy(blocks, s2.NewReader(snapshot))
	if err == nil {
		err = blocks.Close()
	}
	// The end is also sent after a failure, so that the server lets go of the stream at once.
	_, endErr := ask(context.WithoutCancel(ctx), conn, accepted.Subject, nil)
	return cmp.Or(err, endErr)
}

type chunkSender struct {
	ctx     context.Context
	conn    *nats.Conn
	subject string
}

func (c chunkSender) Write(chunk []byte) (int, error) {
	if len(chunk) == 0 { // it would end the upload
		return 0, nil
	}
	// In a cluster the server's subscription can arrive here after its word that it is ready.
	const pause, attempts = 20 * time.Millisecond, 100
	return backoff.RetryWithData(func() (int, error) {
		if _, err := ask(c.ctx, c.conn, c.subject, chunk); errors.Is(err, nats.ErrNoResponders) {
			return 0, err
		} else if err != nil {
			return 0, backoff.Permanent(err)
		}
		return len(chunk), nil
	}, backoff.WithMaxRetries(backoff.NewConstantBackOff(pause), attempts))
}

func call(ctx context.Context, conn *nats.Conn, subject string, request, answer any) error {
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if encoded, err = ask(ctx, conn, subject, encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, answer)
}

// ask returns the server's answer, or the error in it.
func ask(ctx context.Context, conn *nats.Conn, subject string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	answer, err := conn.RequestWithContext(ctx, subject, request)
	if err != nil || len(answer.Data) == 0 {
		return nil, err
	}
	var refusal struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(answer.Data, &refusal); err != nil || refusal.Error == nil {
		return answer.Data, err
	}
	return nil, refusal.Error
}

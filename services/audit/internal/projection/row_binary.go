package projection

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Rows are encoded into chunks, so that no buffer is copied as it grows. A chunk is closed after chunkBytes, and has
// chunkSlack more for a last row of the usual size.
const chunkBytes, chunkSlack = 60 << 10, 4 << 10

// insert collects the rows of one INSERT statement, and sends them. The driver's Batch implements it.
type insert interface {
	Append(values ...any) error
	Send() error
	Close() error
}

// newInsert uses RowBinary over HTTP, and the driver's batch over the native protocol.
func (s store) newInsert(ctx context.Context, query string) (insert, error) {
	if s.overHTTP {
		return &rowBinary{ctx: ctx, conn: s.conn, query: query}, nil
	}
	return s.conn.PrepareBatch(ctx, query)
}

// rowBinary is an insert in ClickHouse's RowBinary format, which only HTTP carries.
//
// It is used instead of the driver's batch to save memory. That batch copies each column many times as it grows, and
// each connection keeps a buffer as large as its largest insert. Under full load that adds over 100 MB of resident
// memory, which scripts/bench memory shows.
type rowBinary struct {
	ctx   context.Context
	conn  clickhouse.Conn
	query string

	closed net.Buffers
	chunk  []byte
}

// Append encodes one row. Each value must have the width of its column. A time.Time is a DateTime64(3), a []any a
// tuple, and a [][]any an array of tuples.
func (r *rowBinary) Append(values ...any) (err error) {
	if len(r.chunk) > chunkBytes {
		r.closed = append(r.closed, r.chunk)
		r.chunk = make([]byte, 0, chunkBytes+chunkSlack)
	}
	for _, value := range values {
		switch value := value.(type) {
		case *string:
			r.chunk = appendText(r.chunk, *value)
		case string:
			r.chunk = appendText(r.chunk, value)
		case []byte:
			r.chunk = appendText(r.chunk, value)
		case []string:
			r.chunk = binary.AppendUvarint(r.chunk, uint64(len(value)))
			for _, text := range value {
				r.chunk = appendText(r.chunk, text)
			}
		case []uint64:
			r.chunk = binary.AppendUvarint(r.chunk, uint64(len(value)))
			r.chunk, err = binary.Append(r.chunk, binary.LittleEndian, value)
		case [][]any:
			r.chunk = binary.AppendUvarint(r.chunk, uint64(len(value)))
			for i := 0; i < len(value) && err == nil; i++ {
				err = r.Append(value[i]...)
			}
		case time.Time:
			r.chunk = binary.LittleEndian.AppendUint64(r.chunk, uint64(value.UnixMilli()))
		case []any:
			err = r.Append(value...)
		default:
			r.chunk, err = binary.Append(r.chunk, binary.LittleEndian, value)
		}
		if err != nil {
			return fmt.Errorf("encode a %T: %w", value, err)
		}
	}
	return nil
}

func appendText[Text string | []byte](to []byte, text Text) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func (r *rowBinary) Send() error {
	r.closed = append(r.closed, r.chunk)
	return r.conn.InsertFormat(r.ctx, "RowBinary", r.query, &r.closed)
}

func (*rowBinary) Close() error { return nil }

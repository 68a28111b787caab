package projection

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// A piece is ended after pieceBytes, and has room for one more row of usual size.
const pieceBytes, pieceRoom = 60 << 10, 4 << 10

// insert gathers rows, and sends them. The driver's batch is one.
type insert interface {
	Append(values ...any) error
	Send() error
	Close() error
}

// rowBinary is an insert in the format of that name, which only HTTP carries. It is preferred because
// the driver's batch copies each column many times as it grows, and keeps the largest buffer for each connection.
type rowBinary struct {
	ctx   context.Context
	conn  clickhouse.Conn
	query string

	ended net.Buffers
	piece []byte
}

// Append needs each value in the width of its column. A time is a DateTime64(3), and a []any a tuple.
func (r *rowBinary) Append(values ...any) (err error) {
	if len(r.piece) > pieceBytes {
		r.ended, r.piece = append(r.ended, r.piece), make([]byte, 0, pieceBytes+pieceRoom)
	}
	for _, value := range values {
		switch value := value.(type) {
		case *string:
			r.piece = appendText(r.piece, *value)
		case string:
			r.piece = appendText(r.piece, value)
		case []byte:
			r.piece = appendText(r.piece, value)
		case []string:
			r.piece = binary.AppendUvarint(r.piece, uint64(len(value)))
			for _, text := range value {
				r.piece = appendText(r.piece, text)
			}
		case []uint64:
			r.piece = binary.AppendUvarint(r.piece, uint64(len(value)))
			r.piece, err = binary.Append(r.piece, binary.LittleEndian, value)
		case time.Time:
			r.piece = binary.LittleEndian.AppendUint64(r.piece, uint64(value.UnixMilli()))
		case []any:
			err = r.Append(value...)
		default:
			r.piece, err = binary.Append(r.piece, binary.LittleEndian, value)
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
	r.ended = append(r.ended, r.piece)
	return r.conn.InsertFormat(r.ctx, "RowBinary", r.query, &r.ended)
}

func (*rowBinary) Close() error { return nil }

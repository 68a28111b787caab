package statement

import (
	"bytes"
	"compress/flate"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
)

// BatchSize is the most records that Batches gives at once.
const BatchSize = 2000

// spool holds records until all of a file is known to be good. Compressed, they take a fraction of the memory.
type spool struct {
	packed [][]byte
	last   []events.Record
}

// add returns the bytes by which the spool has grown for good.
func (s *spool) add(record events.Record) (grown int, _ error) {
	if s.last = append(s.last, record); len(s.last) < BatchSize {
		return 0, nil
	}
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	if err := json.MarshalWrite(packer, s.last); err != nil {
		return 0, err
	}
	err := packer.Close()
	s.packed, s.last = append(s.packed, bytes.Clone(packed.Bytes())), s.last[:0]
	return packed.Len(), err
}

func (s *spool) batches(take func([]events.Record) error) error {
	for _, packed := range s.packed {
		var batch []events.Record
		if err := json.UnmarshalRead(flate.NewReader(bytes.NewReader(packed)), &batch); err != nil {
			return err
		} else if err := take(batch); err != nil {
			return err
		}
	}
	if len(s.last) == 0 {
		return nil
	}
	return take(s.last)
}

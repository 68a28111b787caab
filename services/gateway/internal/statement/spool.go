package statement

import (
	"bytes"
	"cmp"
	"compress/flate"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
)

// BatchSize limits the records that Batches passes at once.
const BatchSize = 2000

// spool holds records until the whole file is known to be valid. Full batches are compressed, to save memory.
type spool struct {
	packed [][]byte
	// last is the batch that is being filled.
	last []events.Record
}

// add appends a record. If that fills a batch, it returns the size of the compressed batch, which stays in memory.
func (s *spool) add(record events.Record) (grown int, _ error) {
	s.last = append(s.last, record)
	if len(s.last) < BatchSize {
		return 0, nil
	}
	// An entry that is not complete moves to the next batch, unless it fills this one.
	end := len(s.last)
	for end > 0 && s.last[end-1].Booking.More {
		end--
	}
	end = cmp.Or(end, len(s.last))
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // It fails only for an invalid level.
	if err := json.MarshalWrite(packer, s.last[:end]); err != nil {
		return 0, err
	}
	err := packer.Close()
	s.packed = append(s.packed, bytes.Clone(packed.Bytes()))
	s.last = slices.Delete(s.last, 0, end)
	return packed.Len(), err
}

func (s *spool) batches(visit func([]events.Record) error) error {
	for _, packed := range s.packed {
		var batch []events.Record
		if err := json.UnmarshalRead(flate.NewReader(bytes.NewReader(packed)), &batch); err != nil {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
	if len(s.last) == 0 {
		return nil
	}
	return visit(s.last)
}

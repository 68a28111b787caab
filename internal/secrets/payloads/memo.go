package payloads

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
)

// FindMemo returns the memo of the purchase with a call id. It returns the zero Memo if ref is "", or if the memo has
// expired or been erased.
func (s *Store) FindMemo(ctx context.Context, ref, callID string) (memo Memo, err error) {
	if ref == "" {
		return Memo{}, nil
	}
	content, err := s.Find(ctx, ref, PurchaseMemo, callID)
	if err != nil || content == nil {
		return Memo{}, err
	}
	if json.Unmarshal(content, &memo) != nil {
		return Memo{}, errors.New("a purchase's memo cannot be read as JSON") // the decoder's own error may quote it
	}
	return memo, nil
}

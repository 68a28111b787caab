package x402

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// protocolVersion is the one version of x402 that Remit speaks.
	protocolVersion = 2
	// maxOffers limits the offers in one challenge.
	//remit:limit Spending | count | Offers in one x402 challenge
	maxOffers = 100
)

// errAmbiguous is the error for a challenge that the merchant could read differently than Remit.
var errAmbiguous = errors.New("has a field that decides the payment twice, or in another letter case")

// Challenge is the content of a PAYMENT-REQUIRED header: what a server asks to be paid.
type Challenge struct {
	Accepts []Offer
	// resource and extensions are only echoed in the payment. Each is nil if the challenge has none.
	resource, extensions jsontext.Value
	// subject is a hash of those two.
	subject [sha256.Size]byte
}

// ReadChallenge reads a challenge from JSON that is either a string with the PAYMENT-REQUIRED header, or the object
// which that header encodes. Its errors are worded to follow the name of a field.
func ReadChallenge(given []byte) (*Challenge, error) {
	var header string
	var malformed error
	if json.Unmarshal(given, &header) == nil {
		given, malformed = base64.StdEncoding.DecodeString(strings.TrimSpace(header))
	}
	if text := jsontext.Value(given); malformed != nil || text.Kind() != '{' || !text.IsValid(anyJSON) {
		return nil, errors.New("must be the PAYMENT-REQUIRED header of a 402 answer, or the JSON object in it")
	}
	fields := membersOf(given)
	var version float64
	var offers []jsontext.Value
	switch {
	case fields.isAmbiguous("x402Version", "accepts", "resource"):
		return nil, errAmbiguous
	case !fields.read("x402Version", &version) || version != protocolVersion:
		return nil, errors.New("must have x402Version 2")
	case !fields.read("accepts", &offers) || len(offers) == 0 || len(offers) > maxOffers:
		return nil, errors.New("must list from 1 to 100 ways to pay under accepts")
	}
	challenge := &Challenge{resource: fields.get("resource"), extensions: fields.get("extensions")}
	challenge.subject = sha256.Sum256(slices.Concat(canonical(challenge.resource), []byte("\n"), canonical(challenge.extensions)))
	for _, raw := range offers {
		challenge.Accepts = append(challenge.Accepts, readOffer(raw))
	}
	return challenge, nil
}

// hashWith identifies the payment of one of the challenge's offers. It covers all that the payment echoes, and so not
// the other offers, nor the text of the challenge's error.
func (c *Challenge) hashWith(offer *Offer) [sha256.Size]byte {
	return sha256.Sum256(slices.Concat(c.subject[:], canonical(offer.raw)))
}

// canonical returns JSON in a form that does not depend on spaces, escapes or the order of members.
func canonical(value jsontext.Value) jsontext.Value {
	value = value.Clone()
	// Only a missing value fails, and it stays empty.
	_ = value.Canonicalize(anyJSON, jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawInts(false))
	return value
}

// Pay returns the PAYMENT-SIGNATURE header that answers one of the challenge's offers with a transfer.
func (c *Challenge) Pay(offer *Offer, wallet *Wallet, asset Asset, transfer Transfer) (string, error) {
	type object = map[string]any
	authorization := object{
		"from":        transfer.From,
		"to":          transfer.To,
		"value":       strconv.FormatUint(transfer.Value, 10),
		"validAfter":  strconv.FormatUint(transfer.ValidAfter, 10),
		"validBefore": strconv.FormatUint(transfer.ValidBefore, 10),
		"nonce":       toHex(transfer.Nonce[:]),
	}
	payment := object{
		"x402Version": protocolVersion,
		"accepted":    offer.raw,
		"payload":     object{"signature": wallet.sign(asset.digest(transfer.hash())), "authorization": authorization},
	}
	if c.resource != nil {
		payment["resource"] = c.resource
	}
	if c.extensions != nil {
		payment["extensions"] = c.extensions
	}
	encoded, err := json.Marshal(payment, json.Deterministic(true), anyJSON)
	return base64.StdEncoding.EncodeToString(encoded), err
}

package x402

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// protocolVersion is the one version of x402 that Remit speaks.
	protocolVersion = 2
	// maxOffers limits the offers in one challenge.
	maxOffers = 100
)

// Challenge is the content of a PAYMENT-REQUIRED header: what a server asks to be paid. Resource and Extensions are not
// read, and only echoed in the payment.
type Challenge struct {
	Version    int            `json:"x402Version"`
	Resource   jsontext.Value `json:"resource"`
	Extensions jsontext.Value `json:"extensions"`
	Accepts    []Offer        `json:"accepts"`
}

// Offer is one of the ways to pay that a challenge accepts.
type Offer struct {
	terms
	// raw is the offer as the server wrote it, which the payment must echo unchanged.
	raw jsontext.Value
}

// terms is the part of an offer that Remit judges.
type terms struct {
	Scheme  string `json:"scheme"`
	Network string `json:"network"`
	Asset   string `json:"asset"`
	PayTo   string `json:"payTo"`
	Amount  string `json:"amount"`
	Extra   struct {
		Name           string `json:"name"`
		Version        string `json:"version"`
		TransferMethod string `json:"assetTransferMethod"`
	} `json:"extra"`
}

// UnmarshalJSON reads the offer's terms, and keeps its bytes.
func (o *Offer) UnmarshalJSON(data []byte) error {
	o.raw = jsontext.Value(data).Clone()
	return json.Unmarshal(data, &o.terms)
}

// ReadChallenge reads a challenge from JSON that is either a string with the PAYMENT-REQUIRED header, or the object
// which that header encodes. Its errors are worded to follow the name of a field.
func ReadChallenge(given []byte) (*Challenge, error) {
	var header string
	var malformed error
	if json.Unmarshal(given, &header) == nil {
		given, malformed = base64.StdEncoding.DecodeString(strings.TrimSpace(header))
	}
	challenge := new(Challenge)
	switch {
	case malformed != nil || json.Unmarshal(given, challenge) != nil:
		return nil, errors.New("must be the PAYMENT-REQUIRED header of a 402 answer, or the JSON object in it")
	case challenge.Version != protocolVersion:
		return nil, errors.New("must have x402Version 2")
	case len(challenge.Accepts) == 0 || len(challenge.Accepts) > maxOffers:
		return nil, errors.New("must list from 1 to 100 ways to pay under accepts")
	default:
		return challenge, nil
	}
}

// IsTransferOn reports whether an EIP-3009 transfer on a network would pay the offer.
func (o *Offer) IsTransferOn(network string) bool {
	return o.Scheme == "exact" && o.Network == network && (o.Extra.TransferMethod == "" || o.Extra.TransferMethod == "eip3009")
}

// IsIn reports whether the offer asks for an asset. An offer may leave out the name and the version of the asset's
// EIP-712 domain, but may not state others.
func (o *Offer) IsIn(asset Asset) bool {
	return strings.EqualFold(o.Asset, asset.Address) && (o.Extra.Name == "" || o.Extra.Name == asset.Name) &&
		(o.Extra.Version == "" || o.Extra.Version == asset.Version)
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
	if c.Resource != nil {
		payment["resource"] = c.Resource
	}
	if c.Extensions != nil {
		payment["extensions"] = c.Extensions
	}
	encoded, err := json.Marshal(payment, json.Deterministic(true))
	return base64.StdEncoding.EncodeToString(encoded), err
}

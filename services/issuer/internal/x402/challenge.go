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
	version = 2
	// maxOffers bounds the ways to pay in one challenge.
	maxOffers = 100
)

// Challenge is what a server asks to be paid.
type Challenge struct {
	Version    int            `json:"x402Version"`
	Resource   jsontext.Value `json:"resource"`
	Extensions jsontext.Value `json:"extensions"`
	Accepts    []Offer        `json:"accepts"`
}

// Offer is one way to pay.
type Offer struct {
	terms
	// written is as the server wrote it, since it must be given back unchanged.
	written jsontext.Value
}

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

// UnmarshalJSON keeps the offer's own bytes.
func (o *Offer) UnmarshalJSON(written []byte) error {
	o.written = jsontext.Value(written).Clone()
	return json.Unmarshal(written, &o.terms)
}

// ReadChallenge reads a PAYMENT-REQUIRED header that is given as a JSON string, or the object in it.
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
	case challenge.Version != version:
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

// IsIn reports whether the offer asks for an asset, and says nothing else of its domain than is true.
func (o *Offer) IsIn(asset Asset) bool {
	return strings.EqualFold(o.Asset, asset.Address) && (o.Extra.Name == "" || o.Extra.Name == asset.Name) &&
		(o.Extra.Version == "" || o.Extra.Version == asset.Version)
}

// Pay returns the PAYMENT-SIGNATURE header that answers one of the challenge's offers with a transfer.
func (c *Challenge) Pay(offer *Offer, wallet *Wallet, asset Asset, transfer Transfer) (string, error) {
	type object = map[string]any
	payment := object{"x402Version": version, "accepted": offer.written, "payload": object{
		"signature": wallet.sign(asset.digest(transfer.hash())),
		"authorization": object{
			"from": transfer.From, "to": transfer.To, "value": strconv.FormatUint(transfer.Value, 10), "nonce": toHex(transfer.Nonce[:]),
			"validAfter": strconv.FormatUint(transfer.ValidAfter, 10), "validBefore": strconv.FormatUint(transfer.ValidBefore, 10),
		},
	}}
	for name, echoed := range map[string]jsontext.Value{"resource": c.Resource, "extensions": c.Extensions} {
		if echoed != nil {
			payment[name] = echoed
		}
	}
	encoded, err := json.Marshal(payment, json.Deterministic(true))
	return base64.StdEncoding.EncodeToString(encoded), err
}

package fakes

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"golang.org/x/crypto/sha3"
)

// The fake chain is Base Sepolia. Its wallet is that of EIP-712's own example, whose key is public.
const (
	ChainNetwork  = "eip155:84532"
	ChainUSDC     = "0x036CbD53842c5426634e7929541eC2318f3dCF7e"
	WalletKey     = "0xc85ef7d79691fe79573b1a7064c19c1a9819ebdbd1faaab1a8ec92344438aaf4"
	WalletAddress = "0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826"

	chainID         = 84532
	blocksPerSecond = 20
	// maxBlockRange limits the range of one eth_getLogs request, as an RPC provider's plan might.
	maxBlockRange = 100
)

// Chain is a JSON-RPC node of a chain with the USDC contract on it. It makes blocks as time passes.
type Chain struct {
	*httptest.Server

	mu      sync.Mutex
	genesis time.Time
	// finalUpTo is the block at which finality has stalled, or 0 if it has not.
	finalUpTo int64
	used      map[string]bool
	logs      []chainLog
	amounts   []int64
}

type chainLog struct {
	block  int64
	topics []string
	fields object
}

// NewChain starts a chain whose first block is an hour old.
func NewChain() *Chain {
	c := &Chain{genesis: time.Now().Add(-time.Hour), used: map[string]bool{}}
	c.Server = httptest.NewServer(http.HandlerFunc(c.serve))
	return c
}

func (c *Chain) head() int64 { return int64(time.Since(c.genesis) / (time.Second / blocksPerSecond)) }

func (c *Chain) timeOf(block int64) int64 {
	return c.genesis.Add(time.Duration(block) * time.Second / blocksPerSecond).Unix()
}

// StallFinality stops new blocks from becoming final, or lets them again.
func (c *Chain) StallFinality(stalled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finalUpTo = 0
	if stalled {
		c.finalUpTo = c.head() - 1
	}
}

func (c *Chain) serve(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     any
		Method string
		Params []json.RawMessage
	}
	var result any
	err := json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
	case request.Method == "eth_chainId":
		result = fmt.Sprintf("%#x", chainID)
	case request.Method == "eth_getBlockByNumber" && len(request.Params) == 2:
		if number := c.number(strings.Trim(string(request.Params[0]), `"`)); number <= c.head() {
			result = object{"number": fmt.Sprintf("%#x", number), "timestamp": fmt.Sprintf("%#x", c.timeOf(number))}
		}
	case request.Method == "eth_getLogs" && len(request.Params) == 1:
		result, err = c.getLogs(request.Params[0])
	default:
		err = errors.New("no such method")
	}
	answer := object{"jsonrpc": "2.0", "id": request.ID, "result": result}
	if err != nil {
		answer = object{"jsonrpc": "2.0", "id": request.ID, "error": object{"code": -32602, "message": err.Error()}}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (c *Chain) number(tag string) int64 {
	switch tag {
	case "latest":
		return c.head()
	case "finalized":
		return cmp.Or(c.finalUpTo, c.head()-3)
	default:
		number, _ := strconv.ParseInt(strings.TrimPrefix(tag, "0x"), 16, 64)
		return number
	}
}

func (c *Chain) getLogs(params json.RawMessage) ([]object, error) {
	var filter struct {
		Address, FromBlock, ToBlock string
		Topics                      []json.RawMessage
	}
	if json.Unmarshal(params, &filter) != nil || c.number(filter.ToBlock)-c.number(filter.FromBlock) >= maxBlockRange {
		return nil, errors.New("the filter is malformed, or its range too long")
	}
	found := []object{}
	for _, log := range c.logs {
		wanted := strings.EqualFold(filter.Address, ChainUSDC) &&
			log.block >= c.number(filter.FromBlock) && log.block <= c.number(filter.ToBlock)
		for i, topic := range filter.Topics {
			wanted = wanted && strings.Contains(strings.ToLower(string(topic)), log.topics[i])
		}
		if wanted {
			found = append(found, log.fields)
		}
	}
	return found, nil
}

// keccakHex hashes bytes that are given in hex.
func keccakHex(digits string) string {
	data, _ := hex.DecodeString(digits)
	hash := sha3.NewLegacyKeccak256()
	hash.Write(data)
	return hex.EncodeToString(hash.Sum(nil))
}

func keccakText(text string) string { return keccakHex(hex.EncodeToString([]byte(text))) }

// evmWord encodes a number as 32 bytes in hex. The number is in decimal, or in hex with 0x.
func evmWord(text string) string {
	value, _ := new(big.Int).SetString(text, 0)
	return fmt.Sprintf("%064x", cmp.Or(value, new(big.Int)))
}

// Authorization is an EIP-3009 transfer, as x402 carries it.
type Authorization struct{ From, To, Value, ValidAfter, ValidBefore, Nonce string }

// ReadPayment decodes a PAYMENT-SIGNATURE header.
func ReadPayment(header string) (accepted map[string]any, authorization Authorization, signature string, err error) {
	var payment struct {
		X402Version int
		Accepted    object
		Payload     struct {
			Signature     string
			Authorization Authorization
		}
	}
	decoded, err := base64.StdEncoding.DecodeString(header)
	err = cmp.Or(err, json.Unmarshal(decoded, &payment))
	if err == nil && payment.X402Version != 2 {
		err = errors.New("it is not of version 2")
	}
	return payment.Accepted, payment.Payload.Authorization, payment.Payload.Signature, err
}

// signer recovers the address that signed the authorization under EIP-712.
func (a Authorization) signer(signature string) (string, error) {
	domain := keccakHex(keccakText("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)") +
		keccakText("USDC") + keccakText("2") + evmWord(strconv.Itoa(chainID)) + evmWord(ChainUSDC))
	digest, _ := hex.DecodeString(keccakHex("1901" + domain + keccakHex("7c7c6cdb67a18743f49ec6fa9b35f50d52ed05cbed4cc592e13b44501c1a2267"+
		evmWord(a.From)+evmWord(a.To)+evmWord(a.Value)+evmWord(a.ValidAfter)+evmWord(a.ValidBefore)+evmWord(a.Nonce))))
	rsv, err := hex.DecodeString(strings.TrimPrefix(signature, "0x"))
	if err != nil || len(rsv) != 65 || rsv[32] >= 0x80 || (rsv[64] != 27 && rsv[64] != 28) {
		return "", errors.New("the signature is not r, a low s, and a v of 27 or 28")
	}
	public, _, err := ecdsa.RecoverCompact(append([]byte{rsv[64]}, rsv[:64]...), digest)
	if err != nil {
		return "", err
	}
	return "0x" + keccakHex(hex.EncodeToString(public.SerializeUncompressed()[1:]))[24:], nil
}

// Challenge returns the PAYMENT-REQUIRED header of a merchant that asks for USDC. Its first offer is on a network that
// Remit does not support.
func Challenge(payTo string, amount any) string {
	encoded, _ := json.Marshal(object{"x402Version": 2, "resource": object{"url": "https://data.example/prices"}, "accepts": []object{
		{"scheme": "exact", "network": "solana:devnet", "amount": "1", "asset": "mint", "payTo": "someone", "maxTimeoutSeconds": 60},
		{
			"scheme": "exact", "network": ChainNetwork, "amount": fmt.Sprint(amount),
			"asset": ChainUSDC, "payTo": payTo, "maxTimeoutSeconds": 60,
			"extra": object{"name": "USDC", "version": "2"},
		},
	}})
	return base64.StdEncoding.EncodeToString(encoded)
}

// Settle verifies and executes a PAYMENT-SIGNATURE header, as a facilitator and the contract do together.
func (c *Chain) Settle(header string) error {
	accepted, a, signature, err := ReadPayment(header)
	if err != nil {
		return err
	}
	signer, err := a.signer(signature)
	after, _ := strconv.ParseInt(a.ValidAfter, 10, 64)
	before, _ := strconv.ParseInt(a.ValidBefore, 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := c.timeOf(c.head() + 1); {
	case err != nil || !strings.EqualFold(signer, a.From):
		return errors.Join(errors.New("the signature is not the payer's"), err)
	case accepted["amount"] != a.Value || accepted["payTo"] != a.To || accepted["maxTimeoutSeconds"] == nil:
		return errors.New("the authorization is not for the offer that was accepted")
	case now <= after || now >= before:
		return errors.New("the authorization is not valid now")
	case c.used[a.From+a.Nonce]:
		return errors.New("the authorization is used")
	}
	c.used[a.From+a.Nonce] = true
	c.log("0x", "AuthorizationUsed(address,bytes32)", a.From, a.Nonce)
	c.transfer(a.From, a.To, a.Value)
	return nil
}

// Transfer moves USDC out of the wallet without Remit.
func (c *Chain) Transfer(to, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.transfer(WalletAddress, to, value)
}

func (c *Chain) transfer(from, to, value string) {
	c.log("0x"+evmWord(value), "Transfer(address,address,uint256)", from, to)
	amount, _ := strconv.ParseInt(value, 10, 64)
	c.amounts = append(c.amounts, amount)
}

// log adds an event to the next block. The events of one transaction, which ends with its transfer, share a block.
func (c *Chain) log(data, event, first, second string) {
	entry := chainLog{block: c.head() + 1}
	transaction := "0x" + keccakText(strconv.Itoa(len(c.amounts)))
	if last := len(c.logs) - 1; last >= 0 && c.logs[last].fields["transactionHash"] == transaction {
		entry.block = c.logs[last].block
	}
	entry.topics = []string{"0x" + keccakText(event), "0x" + evmWord(first), "0x" + evmWord(second)}
	entry.fields = object{
		"address": strings.ToLower(ChainUSDC), "topics": entry.topics, "data": data, "blockNumber": fmt.Sprintf("%#x", entry.block),
		"logIndex": fmt.Sprintf("%#x", len(c.logs)), "transactionHash": transaction, "removed": false,
	}
	c.logs = append(c.logs, entry)
}

// Amounts returns the amount of every transfer.
func (c *Chain) Amounts() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]int64(nil), c.amounts...)
}

package x402

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// MaxBlocks is how many blocks' logs are asked for at once. Providers refuse longer ranges.
	MaxBlocks      = 500
	maxAnswerBytes = 64 << 20
	// latestTimestamp is in the year 2200. A block that seemed later would show every signature as over.
	latestTimestamp = 7_258_118_400
)

var (
	usedTopic, transferTopic = topic("AuthorizationUsed(address,bytes32)"), topic("Transfer(address,address,uint256)")

	rpcClient = outbound.Within(20 * time.Second)
)

func topic(signature string) string {
	sum := hashText(signature)
	return toHex(sum[:])
}

// Chain reads one network over JSON-RPC.
type Chain struct {
	URL   string
	Asset Asset
}

// quantity is a number as JSON-RPC writes it.
type quantity int64

func (q quantity) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "0x%x", int64(q)), nil }

func (q *quantity) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 63)
	*q = quantity(value)
	return err
}

func call[Result any](ctx context.Context, c Chain, method string, params ...any) (result Result, err error) {
	body, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) // they are plain values
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return result, errors.New("rpc_url cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := rpcClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return result, fmt.Errorf("%s: %w", method, failure.Err) // without the address, whose path may be a key
	}
	defer response.Body.Close()
	var answer struct {
		Result *Result `json:"result"`
		Error  struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.UnmarshalRead(io.LimitReader(response.Body, maxAnswerBytes), &answer) != nil || answer.Result == nil {
		return result, fmt.Errorf("%s gave no result (%s) %.200q", method, response.Status, answer.Error.Message)
	}
	return *answer.Result, nil
}

// Check makes sure that the node is of the asset's network. Another's would show every nonce as unused.
func (c Chain) Check(ctx context.Context) error {
	id, err := call[quantity](ctx, c, "eth_chainId")
	if err == nil && uint64(id) != c.Asset.ChainID {
		err = fmt.Errorf("rpc_url is a node of chain %d, and the network is chain %d", id, c.Asset.ChainID)
	}
	return err
}

// Block is a block's place and time.
type Block struct {
	Number int64
	Time   time.Time
}

// Latest returns the newest block, which may yet be replaced.
func (c Chain) Latest(ctx context.Context) (Block, error) { return c.block(ctx, "latest") }

// Finalized returns the newest block that can no longer be replaced.
func (c Chain) Finalized(ctx context.Context) (Block, error) { return c.block(ctx, "finalized") }

func (c Chain) block(ctx context.Context, which any) (Block, error) {
	found, err := call[struct {
		Number    quantity `json:"number"`
		Timestamp quantity `json:"timestamp"`
	}](ctx, c, "eth_getBlockByNumber", which, false)
	if err == nil && found.Timestamp > latestTimestamp {
		err = fmt.Errorf("the time of block %d is not in seconds since 1970", found.Number)
	}
	return Block{int64(found.Number), time.Unix(int64(found.Timestamp), 0).UTC()}, err
}

// Before returns a block that is no later than a time, and not far before it. It steps back from a later one.
func (c Chain) Before(ctx context.Context, at time.Time, from Block) (found Block, err error) {
	found = from
	for step := int64(16); err == nil && found.Number > 0 && found.Time.After(at); step *= 2 {
		found, err = c.block(ctx, quantity(max(from.Number-step, 0)))
	}
	return found, err
}

// Payment is USDC that has left a wallet.
type Payment struct {
	// ID is the transaction's hash, with a count after it from the wallet's second payment in that transaction on.
	ID string
	// Nonce is the token's, or "" if no authorization of Remit's made the payment.
	Nonce string
	To    string
	// Value stops at the largest number.
	Value int64
	Time  time.Time
}

type logEntry struct {
	Topics      []string `json:"topics"`
	Data        string   `json:"data"`
	Block       quantity `json:"blockNumber"`
	Index       quantity `json:"logIndex"`
	Transaction string   `json:"transactionHash"`
	Removed     bool     `json:"removed"`
}

// Payments returns what has left a wallet in at most MaxBlocks blocks. The contract logs an authorization's use, with its
// nonce, just before the transfer that it makes. Transfers of nothing, which anybody can cause, are left out.
func (c Chain) Payments(ctx context.Context, wallet string, first, last int64) (payments []Payment, err error) {
	payer := address(wallet)
	logs, err := call[[]logEntry](ctx, c, "eth_getLogs", map[string]any{
		"address": c.Asset.Address, "fromBlock": quantity(first), "toBlock": quantity(last),
		"topics": []any{[]string{usedTopic, transferTopic}, toHex(payer[:])},
	})
	logs = slices.DeleteFunc(logs, func(entry logEntry) bool { return entry.Removed })
	slices.SortStableFunc(logs, func(a, b logEntry) int { return cmp.Or(cmp.Compare(a.Block, b.Block), cmp.Compare(a.Index, b.Index)) })
	inTransaction, block := map[string]int{}, Block{Number: -1}
	for i := 0; i < len(logs) && err == nil; i++ {
		entry, nonce := logs[i], ""
		if entry.is(usedTopic) && i+1 < len(logs) && logs[i+1].Transaction == entry.Transaction {
			i++
			nonce, entry = tokenNonce(entry.Topics[2]), logs[i]
		}
		value, isNumber := new(big.Int).SetString(entry.Data, 0)
		if !entry.is(transferTopic) || !isNumber {
			return nil, fmt.Errorf("the logs of block %d are not as USDC writes them", entry.Block)
		} else if value.Sign() <= 0 {
			continue
		}
		if block.Number != int64(entry.Block) {
			block, err = c.block(ctx, entry.Block)
		}
		paid := Payment{ID: entry.Transaction, Nonce: nonce, To: "0x" + entry.Topics[2][26:], Value: math.MaxInt64, Time: block.Time}
		if value.IsInt64() {
			paid.Value = value.Int64()
		}
		if inTransaction[entry.Transaction]++; inTransaction[entry.Transaction] > 1 {
			paid.ID += "/" + strconv.Itoa(inTransaction[entry.Transaction])
		}
		payments = append(payments, paid)
	}
	return payments, err
}

var hexWord = regexp.MustCompile(`^0x[0-9a-fA-F]{64}$`)

func (e logEntry) is(kind string) bool {
	return len(e.Topics) == 3 && strings.EqualFold(e.Topics[0], kind) && hexWord.MatchString(e.Topics[2]) && hexWord.MatchString(e.Transaction)
}

func tokenNonce(topic string) string {
	decoded, _ := hex.DecodeString(topic[2:])
	if nonce, ours := strings.CutPrefix(string(decoded), noncePrefix); ours && strings.Trim(nonce, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == "" {
		return nonce
	}
	return ""
}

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
	// maxResponseBytes limits one response of the node, and rpcTimeout the wait for it.
	maxResponseBytes = 64 << 20
	rpcTimeout       = 20 * time.Second
	// maxTimestamp is the Unix time of the year 2200. A node that gave a later time, such as one in milliseconds, would
	// make every signature look expired.
	maxTimestamp = 7_258_118_400
)

var (
	usedTopic     = topic("AuthorizationUsed(address,bytes32)")
	transferTopic = topic("Transfer(address,address,uint256)")

	rpcClient = outbound.WithTimeout(rpcTimeout)
)

// topic returns the first topic of the log entries of an event with this signature.
func topic(signature string) string {
	sum := hashText(signature)
	return toHex(sum[:])
}

// Chain reads one asset on one network from a node, over JSON-RPC.
type Chain struct {
	Node  outbound.Target
	Asset Asset
}

// quantity is a number as JSON-RPC writes it: a string of hex digits after 0x.
type quantity int64

func (q quantity) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "0x%x", int64(q)), nil }

func (q *quantity) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 63)
	*q = quantity(value)
	return err
}

// nodeError is an answer of the node that has no result.
type nodeError struct {
	method  string
	status  int
	message string
}

func (e *nodeError) Error() string {
	return fmt.Sprintf("%s gave no result (HTTP %d) %.200q", e.method, e.status, e.message)
}

// call makes one JSON-RPC request. Its errors never hold the node's URL, which may be a secret.
func call[Result any](ctx context.Context, c Chain, method string, params ...any) (result Result, err error) {
	body, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) // plain values cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Node.URL, bytes.NewReader(body))
	if err != nil {
		return result, errors.New("rpc_url cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := rpcClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return result, c.Node.RedactError(fmt.Errorf("%s: %w", method, failure.Err))
	}
	defer response.Body.Close()
	var answer struct {
		Result *Result `json:"result"`
		Error  struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.UnmarshalRead(io.LimitReader(response.Body, maxResponseBytes), &answer) != nil || answer.Result == nil {
		return result, &nodeError{method, response.StatusCode, c.Node.Redact(answer.Error.Message)}
	}
	return *answer.Result, nil
}

// CheckNetwork returns an error unless the node is on the asset's network. A node of another network would show every
// signature as unused.
func (c Chain) CheckNetwork(ctx context.Context) error {
	id, err := call[quantity](ctx, c, "eth_chainId")
	if err == nil && uint64(id) != c.Asset.ChainID {
		err = fmt.Errorf("rpc_url is a node of chain %d, and the network is chain %d", id, c.Asset.ChainID)
	}
	return err
}

// Block is a block's number and time.
type Block struct {
	Number int64
	Time   time.Time
}

// Latest returns the newest block, which may yet be replaced.
func (c Chain) Latest(ctx context.Context) (Block, error) { return c.block(ctx, "latest") }

// Finalized returns the newest block that can no longer be replaced.
func (c Chain) Finalized(ctx context.Context) (Block, error) { return c.block(ctx, "finalized") }

// block returns the block with a number, given as a quantity, or with a tag such as "latest".
func (c Chain) block(ctx context.Context, which any) (Block, error) {
	found, err := call[struct {
		Number    quantity `json:"number"`
		Timestamp quantity `json:"timestamp"`
	}](ctx, c, "eth_getBlockByNumber", which, false)
	if err == nil && found.Timestamp > maxTimestamp {
		err = fmt.Errorf("the time of block %d is not in seconds since 1970", found.Number)
	}
	return Block{Number: int64(found.Number), Time: time.Unix(int64(found.Timestamp), 0).UTC()}, err
}

// BlockBefore returns a block that is no later than a time, and not far before it, or else the first block. It steps
// back from a later block, twice as far each time.
func (c Chain) BlockBefore(ctx context.Context, at time.Time, from Block) (found Block, err error) {
	found = from
	for step := int64(16); found.Number > 0 && found.Time.After(at); step *= 2 {
		found, err = c.block(ctx, quantity(max(from.Number-step, 0)))
		if err != nil {
			return Block{}, err
		}
	}
	return found, nil
}

// Payment is USDC that has left a wallet.
type Payment struct {
	// ID is the transaction's hash. The wallet's further payments in the same transaction add /2, /3 and so on.
	ID string
	// Nonce is the spend token's nonce, or "" if the payment was not made with a signature of Remit's.
	Nonce string
	To    string
	// Value is in USDC's minor units, capped at the largest int64.
	Value int64
	Time  time.Time
}

// logEntry is an event of the contract. In both kinds that Remit reads, Topics[1] is the payer. Topics[2] is the nonce
// of an AuthorizationUsed, and the payee of a Transfer.
type logEntry struct {
	Topics      []string `json:"topics"`
	Data        string   `json:"data"`
	Block       quantity `json:"blockNumber"`
	Index       quantity `json:"logIndex"`
	Transaction string   `json:"transactionHash"`
	Removed     bool     `json:"removed"`
}

// Payments returns what has left a wallet in a range of blocks. It leaves out transfers of zero,
// which anybody can cause.
func (c Chain) Payments(ctx context.Context, wallet string, first, last int64) ([]Payment, error) {
	logs, err := c.logs(ctx, wallet, first, last)
	if err != nil {
		return nil, err
	}
	var payments []Payment
	perTransaction := map[string]int{}
	block := Block{Number: -1}
	for i := 0; i < len(logs); i++ {
		// The contract logs the use of an authorization, with its nonce, just before the transfer that it makes.
		nonce := ""
		if logs[i].is(usedTopic) && i+1 < len(logs) && logs[i+1].Transaction == logs[i].Transaction {
			nonce = tokenNonce(logs[i].Topics[2])
			i++
		}
		entry := logs[i]
		value, isNumber := new(big.Int).SetString(entry.Data, 0)
		if !entry.is(transferTopic) || !isNumber {
			return nil, fmt.Errorf("the logs of block %d are not as USDC writes them", entry.Block)
		}
		if value.Sign() <= 0 {
			continue
		}
		if block.Number != int64(entry.Block) {
			block, err = c.block(ctx, entry.Block)
			if err != nil {
				return nil, err
			}
		}

		paid := Payment{ID: entry.Transaction, Nonce: nonce, To: addressIn(entry.Topics[2]), Value: math.MaxInt64, Time: block.Time}
		if value.IsInt64() {
			paid.Value = value.Int64()
		}
		perTransaction[entry.Transaction]++
		if count := perTransaction[entry.Transaction]; count > 1 {
			paid.ID += "/" + strconv.Itoa(count)
		}
		payments = append(payments, paid)
	}
	return payments, nil
}

// logs returns the used authorizations and the outgoing transfers of a wallet, in the order of the chain.
func (c Chain) logs(ctx context.Context, wallet string, first, last int64) ([]logEntry, error) {
	payer := address(wallet)
	logs, err := call[[]logEntry](ctx, c, "eth_getLogs", map[string]any{
		"address":   c.Asset.Address,
		"fromBlock": quantity(first),
		"toBlock":   quantity(last),
		"topics":    []any{[]string{usedTopic, transferTopic}, toHex(payer[:])},
	})
	if refusal, ok := errors.AsType[*nodeError](err); ok && refusal.status != http.StatusTooManyRequests {
		return nil, &rangeError{err}
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, &rangeError{err}
	}
	if err != nil {
		return nil, err
	}
	logs = slices.DeleteFunc(logs, func(entry logEntry) bool { return entry.Removed })
	slices.SortStableFunc(logs, func(a, b logEntry) int { return cmp.Or(cmp.Compare(a.Block, b.Block), cmp.Compare(a.Index, b.Index)) })
	return logs, nil
}

var hexWord = regexp.MustCompile(`^0x[0-9a-fA-F]{64}$`)

// is reports whether an entry is a well-formed event with this first topic.
func (e logEntry) is(topic string) bool {
	return len(e.Topics) == 3 && strings.EqualFold(e.Topics[0], topic) &&
		hexWord.MatchString(e.Topics[2]) && hexWord.MatchString(e.Transaction)
}

// addressIn returns the address in a well-formed topic, which is its last 40 hex digits.
func addressIn(topic string) string { return "0x" + topic[len(topic)-40:] }

// tokenNonce undoes ChainNonce. It returns "" if a topic does not hold the nonce of a spend token.
func tokenNonce(topic string) string {
	decoded, _ := hex.DecodeString(topic[2:]) // the topic is well formed
	nonce, hasPrefix := strings.CutPrefix(string(decoded), noncePrefix)
	if !hasPrefix || strings.Trim(nonce, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return ""
	}
	return nonce
}

package main

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"time"

	"github.com/remit-gateway/remit/api"
)

var (
	exchangeCount = flag.Int("exchanges", 1_000_000, "token exchanges of each kind")
	// A gateway lets one identity exchange 50 tokens a second, at which a million would take hours.
	subjectCount = flag.Int("subjects", 200, "the subjects that exchange tokens again and again")
)

const (
	exchangeSteps       = 10
	exchangeConnections = 64
)

// benchExchanges measures whether token exchanges leave anything behind. It shows the memory along the way, and then
// compares the rate of decisions with that of a server which has had no exchanges.
func benchExchanges(ctx context.Context, dir string) error {
	issuer, err := startTokenIssuer()
	if err != nil {
		return err
	}
	defer issuer.Close()
	repeated := exchangeKind{fmt.Sprintf("The same subjects (%d)", *subjectCount), int64(*subjectCount), "15m"}
	distinct := exchangeKind{"A new subject each time", int64(*exchangeCount), "2s"}
	if err := repeated.run(ctx, filepath.Join(dir, "repeated"), issuer); err != nil {
		return err
	}
	return distinct.run(ctx, filepath.Join(dir, "distinct"), issuer)
}

type exchangeKind struct {
	name     string
	subjects int64
	keyTTL   string
}

func (k exchangeKind) run(ctx context.Context, dir string, issuer *tokenIssuer) error {
	var policy object
	if err := json.Unmarshal(remitPolicy(), &policy); err != nil {
		return err
	}
	policy["identity_providers"] = []object{{
		"name": "bench", "issuer": issuer.URL, "jwks_url": issuer.URL, "audience": "remit", "key_ttl": k.keyTTL,
		"rules": []object{{"when": `claims.sub.startsWith("pod-")`, "tenant": tenants[0], "role": "bench", "agent": "support-bot"}},
	}}
	busy, err := startRemit(ctx, filepath.Join(dir, "busy"), mustJSON(policy))
	if err != nil {
		return err
	}
	defer busy.stop()
	if err := k.exchangeAll(ctx, busy, issuer); err != nil {
		return err
	}

	fresh, err := startRemit(ctx, filepath.Join(dir, "fresh"), mustJSON(policy))
	if err != nil {
		return err
	}
	defer fresh.stop()
	results, err := compare(ctx, exchangeConnections, fresh, busy)
	if err != nil {
		return err
	}
	fmt.Println("\n| Connections | Server | Decisions a second | Median | 99th percentile |\n|--:|---|--:|--:|--:|")
	results[0].print(exchangeConnections, "With no exchanges")
	results[1].print(exchangeConnections, "After the exchanges")
	results[1].printAgainst(results[0], exchangeConnections, "Ratio")
	fmt.Println()
	return nil
}

// exchangeAll makes the exchanges in steps, and prints the server's memory after each.
func (k exchangeKind) exchangeAll(ctx context.Context, s *server, issuer *tokenIssuer) error {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: exchangeConnections}, Timeout: time.Minute}
	defer web.CloseIdleConnections()
	fmt.Printf("%s, with a key_ttl of %s\n\n| Exchanges | A second | Memory |\n|--:|--:|--:|\n", k.name, k.keyTTL)
	fmt.Printf("| 0 | | %s |\n", memory(s.remit.PID(), "VmRSS"))
	step := max(int64(*exchangeCount/exchangeSteps), 1)
	for done := int64(0); done < int64(*exchangeCount); done += step {
		measured, err := measure(exchangeConnections, 24*time.Hour, step, func() (func(int64) error, func() error, error) {
			return func(n int64) error {
				token, err := issuer.token(fmt.Sprint("pod-", (done+n)%k.subjects))
				return cmp.Or(err, exchange(ctx, web, s.remit.URL, token))
			}, nil, nil
		})
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %.0f | %s |\n", done+step, measured.perSecond, memory(s.remit.PID(), "VmRSS"))
	}
	return nil
}

// exchange exchanges one token. Like a client, it waits and tries again if the rate is too high.
func exchange(ctx context.Context, web *http.Client, address, token string) error {
	form := url.Values{"grant_type": {api.GrantTokenExchange}, "subject_token_type": {api.TokenTypeJWT}, "subject_token": {token}}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		response, err := web.PostForm(address+"/oauth/token", form)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		if err := cmp.Or(err, response.Body.Close()); err != nil || response.StatusCode == http.StatusOK {
			return err
		}
		if response.StatusCode != http.StatusTooManyRequests {
			return fmt.Errorf("an exchange failed with %s: %s", response.Status, body)
		}
	}
	return ctx.Err()
}

// tokenIssuer signs JWTs with ES256, and serves its public key.
type tokenIssuer struct {
	*httptest.Server
	key *ecdsa.PrivateKey
}

func startTokenIssuer() (*tokenIssuer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	point, err := key.PublicKey.Bytes() // 4, and then the two coordinates
	if err != nil {
		return nil, err
	}
	encode := base64.RawURLEncoding.EncodeToString
	keys := mustJSON(object{"keys": []object{{"kty": "EC", "crv": "P-256", "kid": "1", "x": encode(point[1:33]), "y": encode(point[33:])}}})
	serve := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) }
	return &tokenIssuer{httptest.NewServer(http.HandlerFunc(serve)), key}, nil
}

func (i *tokenIssuer) token(subject string) (string, error) {
	encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
	claims := object{"iss": i.URL, "sub": subject, "aud": "remit", "iat": now, "exp": now + 3600}
	signed := encode([]byte(`{"alg":"ES256","kid":"1"}`)) + "." + encode(mustJSON(claims))
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, i.key, sum[:])
	if err != nil {
		return "", err
	}
	return signed + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)), nil
}

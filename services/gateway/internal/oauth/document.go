package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/time/rate"

	"github.com/remit-gateway/remit/internal/domain/ttlcache"
)

const (
	// documentLifetime is how long a client's metadata document is used before it is fetched again.
	documentLifetime = 10 * time.Minute
	// documentMemory limits the documents that are kept.
	documentMemory = 1 << 20
	// documentsPerSecond limits the fetches, which anyone can cause.
	//remit:limit Identity | count | Clients' metadata documents that one gateway fetches in a second
	documentsPerSecond = 10
	// maxDocumentURLBytes limits the id of a client that has a document.
	maxDocumentURLBytes = 512
)

// documents fetches Client ID Metadata Documents: a client's id is an https address, at which it describes itself.
type documents struct {
	http    *http.Client
	limiter *rate.Limiter
	cache   *ttlcache.Map[string, registration]
}

func newDocuments(client *http.Client) *documents {
	return &documents{
		http:    client,
		limiter: rate.NewLimiter(documentsPerSecond, documentsPerSecond),
		cache:   ttlcache.New[string, registration](documentLifetime, documentMemory),
	}
}

func isDocumentURL(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func (d *documents) get(ctx context.Context, address string) (registration, error) {
	if cached, found := d.cache.Get(address); found {
		return cached, nil
	}
	body, err := d.fetch(ctx, address)
	var described registration
	if err == nil {
		described, err = readDocument(address, body)
	}
	if err != nil {
		return registration{}, oidc.ErrInvalidClient().WithDescription("the client's metadata document cannot be used: %v", err)
	}
	d.cache.Put(address, described, len(address)+len(body))
	return described, nil
}

func (d *documents) fetch(ctx context.Context, address string) ([]byte, error) {
	if err := checkDocumentURL(address); err != nil {
		return nil, err
	}
	if !d.limiter.Allow() {
		return nil, errors.New("too many are being fetched; try again")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := d.http.Do(request)
	if err != nil {
		// The cause would tell a stranger which names exist in the gateway's network.
		return nil, errors.New("it could not be fetched from a public address; a gateway without the internet needs the setting oauth_offline")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its address answered with the status %d", response.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxMetadataBytes))
	if err != nil {
		return nil, fmt.Errorf("it was cut short, or has more than %d bytes", maxMetadataBytes)
	}
	return body, nil
}

func checkDocumentURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || len(address) > maxDocumentURLBytes || !isPlainASCII(address) || !isPlainASCII(parsed.Host) {
		return fmt.Errorf("its address must be a URL of at most %d ASCII characters", maxDocumentURLBytes)
	}
	segments := strings.Split(parsed.Path, "/")
	hasDots := slices.Contains(segments, ".") || slices.Contains(segments, "..")
	if parsed.Hostname() == "" || len(parsed.Path) < 2 || hasDots || parsed.User != nil || strings.Contains(address, "#") {
		return errors.New("its address needs a host and a path, and may have no user name, dot segment or fragment")
	}
	return nil
}

// readDocument checks that a document is about the client at its address, and that the client can do without a secret.
func readDocument(address string, body []byte) (registration, error) {
	var document metadata
	if json.Unmarshal(body, &document) != nil {
		return registration{}, errors.New("it is not a JSON object with a client's metadata")
	}
	if document.ClientID != address {
		return registration{}, errors.New("its client_id is not its address")
	}
	isPublic := document.AuthMethod == "" || document.AuthMethod == oidc.AuthMethodNone
	if !isPublic && !slices.Contains(document.AuthMethods, oidc.AuthMethodNone) {
		return registration{}, errors.New("its token_endpoint_auth_method must be none")
	}
	return document.registration()
}

package oauth

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

// fetchTimeout limits the fetch of a client's metadata document.
//
//remit:limit Identity | duration | The time to fetch a client's metadata document
const fetchTimeout = 5 * time.Second

var (
	// globalIPv6 is the only IPv6 range that is assigned for the internet.
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// specialRanges are those of IANA's special-purpose registries that netip's own tests let through. The last is the
	// address at which Azure's machines reach their host.
	specialRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("192.88.99.0/24"), netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("3fff::/20"), netip.MustParsePrefix("168.63.129.16/32"),
	}
)

// newPublicClient returns a client for addresses that strangers choose. It follows no redirect. It uses no proxy,
// because it could not then check the address that is finally dialled.
func newPublicClient() *http.Client {
	return &http.Client{
		Timeout:       fetchTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: fetchTimeout, Control: refusePrivate}).DialContext,
			TLSHandshakeTimeout:    fetchTimeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxMetadataBytes,
		},
	}
}

// needsProxy reports whether the environment says that the internet is reached through a proxy.
func needsProxy() bool { return cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")) != "" }

// refusePrivate is given the address that is about to be dialled, so no answer from DNS gets around it.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil || !isPublic(target.Addr()) {
		return errors.New("the address is not public")
	}
	return nil
}

func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	if !address.IsGlobalUnicast() || address.IsPrivate() || (address.Is6() && !globalIPv6.Contains(address)) {
		return false
	}
	return !slices.ContainsFunc(specialRanges, func(special netip.Prefix) bool { return special.Contains(address) })
}

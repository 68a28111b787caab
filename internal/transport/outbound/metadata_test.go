package outbound

import "testing"

// The rule is asked directly, so that no test dials any of these.
func TestMetadataServicesAreRefused(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.169.254:80": true, "169.254.170.2:80": true, "[::ffff:169.254.169.254]:80": true, "[fe80::1%eth0]:80": true,
		"[fd00:ec2::254]:80": true, "100.100.100.200:80": true,
		"127.0.0.1:8080": false, "10.0.0.7:443": false, "[fd00::7]:443": false, "192.0.2.1:443": false,
	} {
		if err := refuseMetadata("tcp", address, nil); (err != nil) != refused {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

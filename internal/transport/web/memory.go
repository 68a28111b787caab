package web

import (
	"net/http"

	"github.com/remit-gateway/remit/internal/transport/fair"
)

// requestMemory estimates a connection's buffers and goroutines, and fieldMemory a header field's overhead beyond its
// text.
const requestMemory, fieldMemory = 32 << 10, 100

// HeaderMemory estimates the memory of a request's address and headers.
func HeaderMemory(r *http.Request) int {
	bytes := 2 * len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			bytes += fieldMemory + len(name) + len(value)
		}
	}
	return bytes
}

// Admit claims the memory that a request uses before its body is read. It does not wait, because a waiting request
// would use that same memory. The caller must release the claim, even after an error.
func Admit(memory *fair.Memory, share fair.Share, r *http.Request) (*fair.Claim, error) {
	bytes := requestMemory + HeaderMemory(r)
	if r.ProtoMajor > 1 && r.ContentLength < 0 {
		bytes += maxUnreadBytes
	} else if r.ProtoMajor > 1 {
		bytes += int(min(r.ContentLength, maxUnreadBytes))
	}
	claim := memory.Claim(share)
	return claim, claim.TryGrow(bytes)
}

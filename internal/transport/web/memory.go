package web

import (
	"net/http"

	"github.com/remit-gateway/remit/internal/transport/fair"
)

// What a request takes before its body is read: its connection's buffers and goroutines, and each header field beside its text.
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

// Admit claims the memory of a request without its body. It does not wait, since a waiting request takes just that memory.
// The caller releases the claim, also after an error.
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

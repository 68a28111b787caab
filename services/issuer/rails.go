package issuer

import (
	"reflect"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/issuer/internal/bank"
	"github.com/remit-gateway/remit/services/issuer/internal/card"
	"github.com/remit-gateway/remit/services/issuer/internal/direct"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// railStates registers the rails. To add one, add a field whose pointer implements rail.Rail, and a driver in
// contract_test.go.
//
// It is a struct of concrete types, and not a list of rail.Rail, because each field is also that rail's state, and a
// snapshot cannot hold an interface.
type railStates struct {
	Direct direct.Rail
	Card   card.Rail
	Bank   bank.Rail
	X402   x402.Rail
}

// init initializes every rail, and returns pointers to the fields. They stay valid when a snapshot is loaded, since
// that fills the fields in place.
func (r *railStates) init() []rail.Rail {
	var rails []rail.Rail
	fields := reflect.ValueOf(r).Elem()
	for i := range fields.NumField() {
		registered := fields.Field(i).Addr().Interface().(rail.Rail) // any test panics here if a field is not a rail
		registered.Init()
		rails = append(rails, registered)
	}
	return rails
}

// Rail returns the rail with a name, or nil.
func (s *state) Rail(name api.Rail) rail.Rail {
	for _, registered := range s.rails {
		if registered.Traits().Name == name {
			return registered
		}
	}
	return nil
}

// traits returns the traits of a rail that is known to be registered.
func (s *state) traits(name api.Rail) rail.Traits { return s.Rail(name).Traits() }

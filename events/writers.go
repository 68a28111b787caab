package events

import (
	"slices"
	"strings"
)

// writers gives the services that may write an event, by the first word of its name.
var writers = map[string][]Service{
	"policy": {Registry}, "key": {Registry}, "freeze": {Registry}, "log": {Registry}, "clock": {Registry},
	"intent": {Authorization}, "signing_key": {Authorization},
	"budget": {Ledger}, "limit": {Ledger}, "cost": {Ledger}, "run": {Ledger}, "task": {Ledger},
	"approval": {Approval},
	"token":    {Issuer}, "use": {Issuer}, "card": {Issuer}, "transfers": {Issuer}, "rail": {Issuer},
	"settlement": {Reconciliation}, "exception": {Reconciliation},
	"checkpoint": {Audit}, "webhook": {Audit}, "payloads": {Audit}, "delivery": {Audit, Approval, Issuer},
}

// MayWrite reports whether an event is the service's to write.
func (s Service) MayWrite(data Data) bool {
	if _, read := data.(*PayloadsRead); read && s == Ledger { // for a replay
		return true
	}
	family, _, _ := strings.Cut(strings.TrimPrefix(data.Type(), "remit."), ".")
	return slices.Contains(writers[family], s)
}

// CheckWriter returns a *Damage if the commit has an event that is not its writer's to write.
// A service's NATS user can write its own subject alone, so this keeps one that has been taken over from speaking for another.
func (c *Commit) CheckWriter() error {
	writer, checked := c.Writer(), ""
	return c.Each(func(event Event) error {
		if event.Data.Type() != checked && !writer.MayWrite(event.Data) {
			return damagef(c.Position, "it has the event %s, which %s may not write", Name(event.Data), writer)
		}
		checked = event.Data.Type()
		return nil
	})
}

// Writer is the service on whose subject the commit is.
func (c *Commit) Writer() Service {
	return Service(strings.TrimSuffix(strings.TrimPrefix(c.Subject, "remit.log."), ".0"))
}

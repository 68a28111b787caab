package audit

import "github.com/remit-gateway/remit/events"

// approvalOf returns the approval that an event opens or is about, or "".
func approvalOf(data events.Data) string {
	switch data := data.(type) {
	case *events.IntentDismissed: // it may be about any call that has waited for it
	case interface{ Approval() *events.ApprovalRef }:
		return data.Approval().ApprovalID
	case *events.BudgetDeferred:
		if data.Opens != nil {
			return data.ApprovalID
		}
	}
	return ""
}

// refOf returns as much as an event says of the tenant, run and call that it concerns.
func refOf(data events.Data) *events.CallRef {
	switch data := data.(type) {
	case interface{ Ref() *events.CallRef }:
		return data.Ref()
	case interface{ Token() *events.TokenRef }:
		return &events.CallRef{Tenant: data.Token().Tenant, RunID: data.Token().RunID, CallID: data.Token().CallID}
	case *events.SettlementRecorded:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID, CallID: data.CallID}
	case *events.ExceptionRaised:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.ExceptionResolved:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.SettlementRepeated:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.TransfersExported:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.TaskOpened:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.TaskClosed:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.TaskForgotten:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.RunClosed:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.FreezeSet:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.PayloadsRead:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.PayloadsErased:
		return &events.CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *events.FreezeLifted:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.KeyCreated:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.KeyRevoked:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.DeliveryFailed:
		return &events.CallRef{Tenant: data.Tenant}
	case *events.WebhookDelivered:
		return &events.CallRef{Tenant: data.Tenant}
	default:
		return &events.CallRef{}
	}
}

func isOfPayment(data events.Data) bool {
	switch data.(type) {
	case interface{ Token() *events.TokenRef }, *events.SettlementRecorded, *events.ExceptionRaised, *events.ExceptionResolved:
		return true
	default:
		return false
	}
}

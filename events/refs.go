package events

// RefOf returns the tenant, run and call that an event concerns. Fields that the event does not have are empty. The
// result is never nil, and must not be modified.
func RefOf(data Data) *CallRef {
	switch data := data.(type) {
	case interface{ Ref() *CallRef }:
		return data.Ref()
	case interface{ Token() *TokenRef }:
		return &CallRef{Tenant: data.Token().Tenant, RunID: data.Token().RunID, CallID: data.Token().CallID}
	case interface{ Connection() *ConnectionRef }:
		return &CallRef{Tenant: data.Connection().Tenant}
	case *ConnectionOpened:
		return &CallRef{Tenant: data.Tenant}
	case *SettlementRecorded:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID, CallID: data.CallID}
	case *SettlementWithdrawn:
		return RefOf(&data.SettlementRecorded)
	case *ExceptionRaised:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *ExceptionResolved:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *SettlementRepeated:
		return &CallRef{Tenant: data.Tenant}
	case *TransfersExported:
		return &CallRef{Tenant: data.Tenant}
	case *TaskOpened:
		return &CallRef{Tenant: data.Tenant}
	case *TaskToppedUp:
		return &CallRef{Tenant: data.Tenant}
	case *TaskOverspent:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID, CallID: data.CallID}
	case *TaskExtended:
		return &CallRef{Tenant: data.Tenant}
	case *TaskClosed:
		return &CallRef{Tenant: data.Tenant}
	case *TaskForgotten:
		return &CallRef{Tenant: data.Tenant}
	case *RunClosed:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *FreezeSet:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *PayloadsRead:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *PayloadsErased:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *JournalChunk:
		return &CallRef{Tenant: data.Tenant}
	case *MonthClosed:
		return &CallRef{Tenant: data.Tenant}
	case *FreezeLifted:
		return &CallRef{Tenant: data.Tenant}
	case *ObserveEnding:
		return &CallRef{Tenant: data.Tenant}
	case *ObserveEnded:
		return &CallRef{Tenant: data.Tenant}
	case *KeyCreated:
		return &CallRef{Tenant: data.Tenant, RunID: data.RunID}
	case *KeyConfirmed:
		return &CallRef{Tenant: data.Tenant}
	case *KeyClaimed:
		return &CallRef{Tenant: data.Tenant}
	case *KeyRenewed:
		return &CallRef{Tenant: data.Tenant}
	case *SessionOpened:
		return &CallRef{Tenant: data.Tenant}
	case *SessionClaimed:
		return &CallRef{Tenant: data.Tenant}
	case *SessionRefreshed:
		return &CallRef{Tenant: data.Tenant}
	case *SessionEnded:
		return &CallRef{Tenant: data.Tenant}
	case *KeyRevoked:
		return &CallRef{Tenant: data.Tenant}
	case *UserRevoked:
		return &CallRef{Tenant: data.Tenant}
	case *KeySignedOut:
		return &CallRef{Tenant: data.Tenant}
	case *DeliveryFailed:
		return &CallRef{Tenant: data.Tenant}
	case *WebhookDelivered:
		return &CallRef{Tenant: data.Tenant}
	default:
		return &CallRef{}
	}
}

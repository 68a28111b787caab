package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) intentRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/intents",
			Name:    "ask",
			Summary: "Ask whether a call may be made. A denial also has status 200.",
			Body:    api.Intent{},
			Handler: forward(a.Client, commands.Decide, readIntent),
		},
		{
			Pattern: "GET /v1/intents/{intent_id}",
			Name:    "getDecision",
			Summary: "Get the decision on an intent, or on a spend request if task_id is set. " +
				"Set wait to block while it is pending.",
			Query:       []string{"wait", "task_id"},
			MaxInFlight: edge.MaxWaiting,
			Handler:     router.JSON(a.getDecision),
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/complete",
			Name:    "complete",
			Summary: "Report how an allowed call ended.",
			Body:    api.Completion{},
			Handler: forward(a.Client, commands.Complete, readCompletion),
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/answer",
			Name:    "answer",
			Summary: "Answer an approver's question.",
			Body:    api.Answer{},
			Handler: forward(a.Client, commands.Answer, readAnswer),
		},
	}
}

func readIntent(x *router.Exchange) (commands.TracedIntent, error) {
	intent, err := router.ReadJSON[api.Intent](x)
	return commands.TracedIntent{Intent: intent, TraceID: edge.TraceID(x.Header.Get("Traceparent"))}, err
}

func readCompletion(x *router.Exchange) (commands.CompletionReport, error) {
	completion, err := router.ReadJSON[api.Completion](x)
	if err != nil {
		return commands.CompletionReport{}, err
	}
	completion.IntentID, err = readIntentID(x, completion.IntentID)
	return commands.CompletionReport{Completion: completion}, err
}

func readAnswer(x *router.Exchange) (api.Answer, error) {
	answer, err := router.ReadJSON[api.Answer](x)
	if err != nil {
		return answer, err
	}
	answer.IntentID, err = readIntentID(x, answer.IntentID)
	return answer, err
}

// readIntentID returns the intent_id in the path. The body may repeat it, but may not name another.
func readIntentID(x *router.Exchange, inBody string) (string, error) {
	id, err := pathID(x, "intent_id")
	if err == nil && inBody != "" && inBody != id {
		return "", api.CodeInvalid.Problemf("intent_id in the body is not the one in the path")
	}
	return id, err
}

// getDecision returns an intent's current decision, and waits for as long as the caller asks while that is pending.
func (a *API) getDecision(x *router.Exchange) (api.Decision, error) {
	wait, err := edge.ParseWait("wait", x.Query.Get("wait"), 0)
	if err != nil {
		return api.Decision{}, err
	}
	name := commands.IntentName{IntentID: x.PathValue("intent_id"), TaskID: x.Query.Get("task_id")}
	if err := cmp.Or(ident.Check("intent_id", name.IntentID), ident.Check("task_id", name.TaskID)); err != nil {
		return api.Decision{}, err
	}
	key := events.IntentKey{KeyID: x.KeyID, IntentID: name.IntentID, TaskID: name.TaskID}
	decision, err := a.Client.Await(x.Context(), key, wait, func() (api.Decision, error) {
		return edge.Send(x.Context(), a.Client, x.KeyID, commands.GetDecision, name)
	})
	if err != nil {
		return api.Decision{}, err
	}
	return a.withSpendToken(x, decision)
}

package slack

import (
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

func textOfCard(approval api.Approval) string {
	var texts []string
	for _, block := range cardBlocks(&channel.Card{Approval: approval}) {
		switch block := block.(type) {
		case *slack.SectionBlock:
			for _, field := range block.Fields {
				texts = append(texts, field.Text)
			}
		case *slack.ContextBlock:
			texts = append(texts, block.ContextElements.Elements[0].(*slack.TextBlockObject).Text)
		}
	}
	return strings.Join(texts, "\n")
}

func TestACardSaysHowEachNameIsKnown(t *testing.T) {
	verified := api.VerifiedAs(api.Subject{Issuer: "https://idp.example", ID: "s"})
	text := textOfCard(api.Approval{
		RequestedByUser: "ann", Agent: "bot", ServiceAccount: "sa",
		Provenance: api.Provenance{User: api.Source{How: api.BasisRelayed}, Agent: verified, ServiceAccount: verified},
		Votes:      []api.Vote{{User: "bob", Source: api.Source{How: api.BasisSlack}, Verdict: api.VoteApprove}},
	})
	for _, want := range []string{
		"For: ann (relayed by a backend)", "Agent: bot (verified by https://idp.example)", "Service account: sa (verified by",
		"Approved by bob (known by their Slack account)",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the card lacks %q:\n%s", want, text)
		}
	}
}

func TestALongNameCannotHideThatItIsAsserted(t *testing.T) {
	const disguise = "ann (verified by https://idp.example)"
	for _, padding := range []string{"&", "\u200b", "\U000e0020"} {
		name := disguise + strings.Repeat(padding, ident.MaxLength-len(disguise))
		text := textOfCard(api.Approval{RequestedByUser: name, Provenance: api.Provenance{User: api.Source{How: api.BasisAsserted}}})
		if !strings.Contains(text, "(asserted by the agent)") {
			t.Errorf("padding with %q hides it:\n%s", padding, text)
		}
	}
}

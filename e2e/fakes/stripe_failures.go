package fakes

// CardFailure is what a request to create a card does before it fails with a 500. Stripe saves that answer under the
// request's idempotency key.
type CardFailure int

// The ways in which a request can fail.
const (
	MakesNoCard CardFailure = iota + 1
	MakesTheCard
	// MakesTheCardLater makes a card that no list shows until FinishCards is called.
	MakesTheCardLater
)

// FailCards makes the next requests to create a card fail, one in each way.
func (s *Stripe) FailCards(failures ...CardFailure) { s.locked(func() { s.failures = failures }) }

// FinishCards shows the cards of failed requests that were still unfinished, and sends their events.
func (s *Stripe) FinishCards() {
	var finished []object
	s.locked(func() {
		for _, card := range s.unfinished {
			s.cards = append(s.cards, card)
			finished = append(finished, card.object())
		}
		s.unfinished = nil
	})
	for _, card := range finished {
		s.send("issuing_card.created", card)
	}
}

// SetCardStatus changes a card as an operator would in Stripe's dashboard.
func (s *Stripe) SetCardStatus(id, status string) {
	s.locked(func() { s.card(func(c *Card) bool { return c.ID == id }).Status = status })
}

// SetWebhookVersion sets the API version of the webhook endpoint.
func (s *Stripe) SetWebhookVersion(version string) { s.locked(func() { s.webhookVersion = version }) }

// IssueOnlyIn makes the account refuse cards in any currency but one, or in none with "".
func (s *Stripe) IssueOnlyIn(currency string) { s.locked(func() { s.currency = currency }) }

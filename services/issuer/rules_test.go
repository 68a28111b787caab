package issuer

import "testing"

// These tests are tables of operations. See runTable for their format, and for the operations.

func TestATokensTermsFollowThePolicyTheTaskAndTheRail(t *testing.T) {
	runTable(t, `
		open-task 1h
		buy   A direct-shop 1000 EUR uses=3
		terms A                                  -> direct uses=3 from=0s to=15m0s
		buy   B card-shop 1000 EUR uses=3 ttl=5m
		terms B                                  -> card uses=3 from=0s to=5m0s
		buy   C bank-shop 1000 EUR uses=3 ttl=2h
		terms C                                  -> bank uses=1 from=0s to=15m0s
		buy   D x402-shop 1000 USDC uses=3
		terms D                                  -> x402 uses=1 from=-15s to=14m45s
		buy   E x402-shop 1000 USDC ttl=1m       # the chain's lag takes at most a tenth of the window
		terms E                                  -> x402 uses=1 from=-6s to=54s
		tick  58m250ms                           # the window is in whole seconds, and ends with the task
		buy   F direct-shop 1000 EUR
		terms F                                  -> direct uses=1 from=-250ms to=1m59.75s
	`)
}

func TestUsesShareTheCeiling(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR uses=3
		show   A              -> issued held=1000 spent=0
		redeem A order-1 600  -> accepted
		show   A              -> used held=400 spent=600
		redeem A order-2 401  -> over_ceiling
		redeem A order-3 400  -> accepted
		events                -> token.used token.closed
		redeem A order-4 1    -> over_ceiling
		show   A              -> used held=0 spent=1000
	`)
}

func TestTheLastUseOrTheEndOfTheWindowFreesTheRest(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR
		buy    B direct-shop 1000 EUR uses=3
		redeem A order-1 600  -> accepted
		show   A              -> used held=0 spent=600
		tick   14m59.999s
		redeem B order-1 100  -> accepted
		show   B              -> used held=900 spent=100
		tick   1ms
		events                -> token.closed
		redeem B order-2 100  -> expired
		show   B              -> used held=0 spent=100
		settle B charge 100 use=order-1
		settle B refund 30
		show   B              -> settled held=0 spent=70
	`)
}

func TestARetryGetsTheFirstOutcomeWhateverHasHappenedSince(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR uses=2
		freeze
		redeem A order-1 600               -> frozen
		unfreeze
		redeem A order-1 600               -> frozen replayed
		redeem A order-1 500               -> error conflict
		redeem A order-2 600               -> accepted
		redeem A order-2 500               -> error conflict
		redeem A order-2 600 currency=USD  -> error conflict
		revoke A
		retire-signing-key
		tick   1h
		redeem A order-2 600               -> accepted replayed
		events                             -> none
	`)
}

func TestAUseIDBelongsToItsMerchant(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR uses=2
		redeem A order-1 600 merchant=card-shop  -> merchant_mismatch
		redeem A order-1 600                     -> accepted
		redeem A order-2 100                     -> accepted
		redeem A order-2 100 merchant=card-shop  -> merchant_mismatch
		redeem A order-3 100 merchant=unlisted   -> error forbidden
		redeem A order-3 100 key=agent           -> error forbidden
	`)
}

func TestTheFirstReasonThatAppliesIsGiven(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR uses=2
		redeem A 1 1001                                              -> over_ceiling
		redeem A 2 1001 currency=USD                                 -> currency_mismatch
		redeem A 3 1001 currency=USD merchant=card-shop              -> merchant_mismatch
		transfer A 1001                                              -> wrong_rail
		freeze
		transfer A 1001                                              -> frozen
		revoke A
		redeem A 4 1001 currency=USD merchant=card-shop              -> revoked
		tick   15m
		redeem A 5 1001 currency=USD merchant=card-shop              -> expired
		redeem A 6 1001 currency=USD merchant=card-shop forged=true  -> bad_token
	`)
}

func TestAChangeOfThePolicyOrTheKeysBindsAtOnce(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR
		edit-policy direct-shop other-shop
		redeem A order-1 600  -> merchant_mismatch
		edit-policy direct-shop direct-shop
		retire-signing-key
		redeem A order-2 600  -> bad_token
		hand   A              -> withheld
	`)
}

func TestAMerchantMayChargeBeforeItRedeems(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR
		settle A charge 600
		redeem A order-1 601  -> already_used
		redeem A order-2 600  -> accepted
		redeem A order-3 600  -> already_used
		show   A              -> settled held=0 spent=600

		buy    B direct-shop 1000 EUR   # a charge that is not as authorized cannot be redeemed
		settle B charge 600 finding=merchant_mismatch
		redeem B order-1 600  -> already_used

		buy    C bank-shop 1000 EUR     # on another rail, a use would be a second payment
		settle C charge 600
		transfer C 600        -> already_used
	`)
}

func TestOnlySpendersAreGivenATokenAndItEndsWithAnyOfTheirKeys(t *testing.T) {
	runTable(t, `
		buy      A bank-shop 1000 EUR
		transfer A 600 key=helper  -> error not_found
		hand     A key=outsider    -> error not_found
		hand     A key=merchant    -> error not_found
		freeze   helper
		hand     A key=helper      -> withheld
		unfreeze
		hand     A key=helper      -> given
		events                     -> token.shared
		hand     A key=helper      -> given
		events                     -> none
		freeze   helper
		transfer A 600 key=helper  -> frozen
		revoke-key helper
		events                     -> token.revoked token.closed
		hand     A                 -> withheld
	`)
}

func TestARevocationFreesTheRestAndUndoesNoUse(t *testing.T) {
	runTable(t, `
		buy    A direct-shop 1000 EUR uses=2
		redeem A order-1 600   -> accepted
		revoke A key=helper    -> error not_found
		revoke A key=outsider  -> error not_found
		revoke A key=operator
		events                 -> token.revoked token.closed
		show   A               -> used held=0 spent=600
		revoke A
		events                 -> none

		buy    B direct-shop 1000 EUR
		close-task
		show   B               -> revoked held=0 spent=0
	`)
}

func TestACardHoldsItsCeilingUntilItIsCancelledAndItsAuthorizationsHaveEnded(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		authorize A auth-0 100              -> declined  # it has no card yet
		get-card  A                         -> accepted
		get-card  A                         -> accepted replayed
		authorize A auth-1 0                -> approved  # a check that the card is valid is not a use
		events                              -> none
		authorize A auth-2 600 network=999  -> declined
		events                              -> token.refused(merchant_mismatch)
		authorize A auth-3 600              -> approved
		authorize A auth-3 300 increment=1  -> approved
		authorize A auth-3 101 increment=2  -> declined
		events                              -> token.refused(over_ceiling)
		tick      15m
		events                              -> card.retired
		card-cancelled A
		show      A                         -> used held=1000 spent=0
		authorization A auth-3 900 closed captured=850
		events                              -> use.ended rail.reported(charge,850)
		settle    A charge 850 use=auth-3
		events                              -> token.closed
		show      A                         -> settled held=0 spent=850
	`)
}

func TestAReversedOrDeclinedAuthorizationGivesItsUseBack(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		get-card  A             -> accepted
		authorize A auth-1 101  -> approved
		authorize A auth-2 899  -> declined
		authorization A auth-1 0 reversed
		authorize A auth-3 900  -> approved
		authorization A auth-3 900 closed approved=false  # Stripe declines what Remit approved
		events                  -> use.ended
		authorize A auth-4 1000 -> approved
	`)
}

func TestAnExpiredAuthorizationStaysHeldBecauseItCanStillBeCaptured(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		get-card  A             -> accepted
		authorize A auth-1 600  -> approved
		authorization A auth-1 600 expired
		events                  -> none
		tick      15m
		card-cancelled A
		tick      743h44m59s
		show      A             -> used held=1000 spent=0
		tick      1s            # 31 days after the use, the rest of the ceiling is freed
		show      A             -> used held=600 spent=0
	`)
}

func TestWhatStripeDoesWithoutRemitIsRecorded(t *testing.T) {
	runTable(t, `
		buy      A card-shop 1000 EUR uses=3
		get-card A  -> accepted
		authorization A auth-1 100 pending
		events      -> token.used
		authorization A auth-1 100 pending
		events      -> none
		authorization A auth-2 100 closed captured=100 network=999
		events      -> token.used(merchant_mismatch) use.ended rail.reported(charge,100)
		authorization A auth-3 100 closed approved=false
		events      -> none
		transaction A forced -250 capture
		events      -> rail.reported(charge,250)
		transaction A forced -250 capture
		events      -> none
		transaction A refund 50 refund
		events      -> rail.reported(refund,50)
		transaction A reversal -50 refund
		events      -> rail.reported(charge,50,reverses)
	`)
}

func TestATransferGoesIntoOneFileAndCanBeCancelledOnlyBeforeThat(t *testing.T) {
	runTable(t, `
		buy      A bank-shop 1000 EUR
		buy      B bank-shop 1000 EUR
		buy      C bank-shop 1000 USDC
		transfer B 300                 -> accepted
		transfer A 600 text=invoice-1  -> accepted
		transfer A 600 text=invoice-1  -> accepted replayed
		transfer A 600 text=invoice-2  -> already_used
		transfer C 600                 -> currency_mismatch
		cancel   C                     -> error not_found
		cancel   B key=agent           -> error forbidden
		cancel   B                     -> cancelled
		show     B                     -> revoked held=0 spent=0
		transfer B 300                 -> revoked
		transfers                      -> pending cancelled
		export   bad_id                -> error invalid
		export   file-1                -> transfers=1 held=0
		export   file-2                -> transfers=0 held=0
		export   file-1                -> transfers=1 held=0
		events                         -> none
		cancel   A                     -> error conflict
		transfers                      -> exported cancelled
	`)
}

func TestAPendingTransferIsHeldBackWhileItMayBeWrong(t *testing.T) {
	runTable(t, `
		buy      A bank-shop 1000 EUR
		transfer A 600   -> accepted
		freeze
		export   file-1  -> transfers=0 held=1
		unfreeze
		raise    over_ceiling
		transfers        -> held
		resolve
		edit-policy DE89370400440532013000 BE68539007547034
		transfers        -> held
		transfer A 600   -> accepted replayed
		edit-policy bank-shop bank-shop
		raise    missing_charge  # the transfer may be the charge that is missing
		transfers        -> pending
		lose-commits             # it may have gone to the bank in a file that the log no longer has
		export   file-1  -> transfers=0 held=1
	`)
}

func TestASignatureIsGivenAgainOnlyWhileItsTokenIsGood(t *testing.T) {
	runTable(t, `
		buy A x402-shop 1000 USDC
		pay A 600 to=0x0000000000000000000000000000000000000001     -> merchant_mismatch
		pay A 600 asset=0x0000000000000000000000000000000000000001  -> currency_mismatch
		pay A 0    -> wrong_rail
		pay A 600  -> accepted signed
		pay A 500  -> already_used
		freeze
		pay A 600  -> accepted replayed
		unfreeze
		pay A 600  -> accepted replayed signed
		revoke A
		pay A 600  -> accepted replayed
	`)
}

func TestASignatureIsHeldUntilItIsChargedOrAFinalBlockShowsItUnused(t *testing.T) {
	runTable(t, `
		buy  A x402-shop 1000 USDC
		buy  B x402-shop 1000 USDC
		pay  A 600  -> accepted signed
		pay  B 300  -> accepted signed
		chain-payment B 300
		tick 14m44s
		final-block
		show A      -> used held=600 spent=0
		tick 1s
		final-block
		show A      -> expired held=0 spent=0
		show B      -> used held=300 spent=0
		settle B charge 300 use=x402
		show B      -> settled held=0 spent=300
	`)
}

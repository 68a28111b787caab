"""The tests in e2e/paying have the payer pay a real merchant. These cover what would take too long there."""

import unittest
from typing import Any
from unittest import mock

import httpx

from remit_client import NotPaid, Payer, Remit
from remit_client.purchases import Purchase, UnfinishedPurchases


def payer(**changes: Any) -> Payer:
    options = {"task_id": "t", "merchants": {"HTTPS://Data.Example:443/": "data-api"}, "max_price_minor": 1}
    return Remit("http://127.0.0.1:0", "key").payer(**options | changes)


class PayerTest(unittest.TestCase):
    def test_it_needs_a_task_a_maximum_and_origins(self) -> None:
        origins = ["", "data.example", "data.example:443", "ftp://data.example", "https://data.example/v1", "https://u@a.example"]
        invalid: list[dict[str, Any]] = [{"task_id": ""}, {"merchants": {}}, {"max_price_minor": 0}, {"max_price_minor": 1.5}]
        for changes in invalid + [{"merchants": {origin: "data-api"}} for origin in origins]:
            with self.subTest(changes), self.assertRaises(ValueError):
                payer(**changes)

    def test_it_knows_its_origin_and_refuses_a_long_challenge(self) -> None:
        merchant = httpx.MockTransport(lambda _: httpx.Response(402, headers={"Payment-Required": "A" * 70_000}))
        client = httpx.Client(transport=payer().transport(merchant))
        for url, reason in {
            "https://data.example/prices": "bad_challenge",
            "http://data.example/prices": "unknown_origin",
            "https://data.example:8443/prices": "unknown_origin",
            "https://data.example@other.example/": "unknown_origin",
        }.items():
            with self.subTest(url), self.assertRaisesRegex(NotPaid, reason):
                client.get(url)

    def test_each_failed_request_has_one_retry_within_the_window(self) -> None:
        clock = self.enterContext(mock.patch("remit_client.purchases.time")).monotonic
        unfinished = UnfinishedPurchases()

        def ask(minute: int) -> Purchase:
            clock.return_value = 60 * minute
            return unfinished.purchase_for("GET", "https://data.example/prices", {}, b"", "data-api")

        failed = [ask(0), ask(0)]
        for purchase in failed:
            unfinished.keep(purchase, is_refused=False)
        self.assertEqual([ask(0), ask(0)], failed)
        self.assertNotIn(ask(0), failed)

        # A failure and a first refusal each start the window again. A second refusal does not.
        unfinished.keep(failed[0], is_refused=False)
        for minute in (4, 8):
            self.assertIs(ask(minute), failed[0])
            unfinished.keep(failed[0], is_refused=True)
        self.assertNotIn(ask(9), failed)

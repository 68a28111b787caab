"""These need a running Remit. scripts/test -all starts one, with the policy of e2e/agents/clients_test.go."""

import asyncio
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from remit_client import Denied, Problem, Remit, SubAgent

remit = Remit()


def call(client: Remit, tool: str) -> None:
    with client.permit(tool, {}) as permitted:
        permitted.cost_usd = Decimal("0.25")


class DelegateTest(unittest.TestCase):
    def assert_ended(self, sub_agent: SubAgent) -> None:
        with self.assertRaisesRegex(Problem, "unauthorized"):
            call(sub_agent, "free")

    def test_a_sub_agent_shares_the_run_and_has_only_what_it_was_given(self) -> None:
        self.enterContext(remit.run("python-team", user="user-1"))
        scopes = ("tool:metered", "tool:free", "delegate")
        with remit.delegate("researcher", scopes=scopes, max_cost_usd=Decimal("1.10"), ttl="5m") as researcher:
            with ThreadPoolExecutor() as threads:  # A thread does not inherit the run's context.
                threads.submit(call, researcher, "metered").result()
            with self.assertRaisesRegex(Denied, "limit_reached"):
                call(researcher, "metered")
            with self.assertRaisesRegex(Denied, "missing_scope"):
                call(researcher, "failing")
            with researcher.delegate("reader") as reader:
                call(Remit(key=reader.secret), "free")
            self.assert_ended(reader)
        self.assert_ended(researcher)

    def test_an_error_ends_the_key_and_shows_no_secret(self) -> None:
        with self.assertRaises(KeyError), remit.delegate("failing") as sub_agent:
            raise KeyError
        self.assert_ended(sub_agent)
        self.assertNotIn(sub_agent.secret, f"{sub_agent} {sub_agent!r} {vars(sub_agent)}")

    def test_a_cancelled_task_ends_its_key(self) -> None:
        async def cancel_at_work() -> SubAgent:
            started: asyncio.Future[SubAgent] = asyncio.Future()

            async def work() -> None:
                async with remit.delegate_async("slow", max_cost_usd=0) as sub_agent:
                    started.set_result(sub_agent)
                    await asyncio.Event().wait()

            task = asyncio.create_task(work())
            await asyncio.wait([started, task], return_when=asyncio.FIRST_COMPLETED)
            with self.assertRaisesRegex(Denied, "limit_reached"):
                call(started.result(), "metered")
            task.cancel()
            await asyncio.wait([task])
            return started.result()

        self.assert_ended(asyncio.run(cancel_at_work()))

    def test_a_refused_delegation_is_not_entered(self) -> None:
        for terms, cause in [
            ({"scopes": ["admin:keys"]}, "admin:keys"),
            ({"scopes": []}, "empty"),
            ({"max_cost_usd": "5,50"}, "commas"),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(Problem, cause), remit.delegate("greedy", **terms):
                self.fail("it was entered")

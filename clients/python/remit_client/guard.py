"""The client. It asks Remit before a call, waits for the decision, and reports the call's outcome."""

import asyncio
import copy
import functools
import inspect
import json
import logging
import os
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, ParamSpec, TypeVar, cast
from urllib.parse import quote, urlencode

from .answers import AlreadyAllowed, Decision, Denied, Payment, Problem, RemitError, Unavailable
from .connection import Connection
from .credentials import RenewingSecret, choose
from .payer import Payer
from .tokens import TokenSource

# How long Remit is asked to hold each poll. Most proxies close a request that is idle for a minute.
POLL_SECONDS = 50
MAX_ERROR_CHARACTERS = 16_000

P = ParamSpec("P")
R = TypeVar("R")
Dollars = Decimal | int | str


@dataclass
class Call:
    """A permitted call. The code that makes the call sets its cost and rollback reference, if it knows them."""

    arguments: dict[str, Any]
    """The arguments to run with. An approver or a limit may have changed them, and the permit covers only these."""
    permit: str
    decision: Decision
    cost_usd: Decimal | None = None
    rollback_ref: str | None = None


_call: ContextVar[Call] = ContextVar("remit_call")
_run: ContextVar[Mapping[str, Any]] = ContextVar("remit_run")


def current_call() -> Call:
    """Return the call that a guarded function is making."""
    return _call.get()


class Remit:
    """A client with one key. It fails closed: if anything goes wrong before it has a permit, the call does not run."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        token_file: str | os.PathLike[str] | None = None,
        token: TokenSource | None = None,
        on_question: Callable[[str], str | None] | None = None,
        patience: float = 15,
    ) -> None:
        """Give a key, or a workload's token, which the client exchanges for short-lived secrets and renews by itself.

        With none, the client uses the first that is set of REMIT_KEY, REMIT_TOKEN_FILE and REMIT_GITHUB_AUDIENCE. The URL
        defaults to REMIT_URL. An unavailable Remit is retried for `patience` seconds.
        """
        url = (url or os.environ.get("REMIT_URL") or "http://127.0.0.1:7420").rstrip("/")
        self._connection = Connection(url, choose(url, key, token_file, token), patience)
        self._on_question = on_question
        self._own_run = {"run_id": f"run-{uuid.uuid4()}"}

    def acting_for(self, person: str | TokenSource) -> "Remit":
        """Return a client that acts for the person whose token this is. It can do only what both they and the workload may."""
        workload = self._connection.credentials
        if not isinstance(workload, RenewingSecret):
            raise TypeError("only a client with a workload's token can act for a person")
        source = person if callable(person) else lambda: person
        acting = copy.copy(self)
        acting._connection = replace(self._connection, credentials=workload.acting_for(source))
        acting._own_run = {"run_id": f"run-{uuid.uuid4()}"}
        return acting

    def current_secret(self) -> str:
        """Return a valid secret, for a model's SDK or an MCP client that points at Remit. Ask again for each use."""
        return self._connection.secret()

    @contextmanager
    def run(self, run_id: str, **who: Any) -> Iterator[None]:
        """Set the run, and other intent fields such as `user`, for the calls in the block.

        Calls outside any such block all belong to one run, which the client makes up.
        """
        token = _run.set({"run_id": run_id, **who})
        try:
            yield
        finally:
            _run.reset(token)

    def guard(self, tool: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Decorate a function, plain or async, whose parameters are the tool's arguments."""

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("a generator would run after its call was completed; use Remit.permit inside it")
            signature = inspect.signature(function)

            @functools.wraps(function)
            def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
                receiver, arguments = _name_arguments(signature.bind(*args, **kwargs))
                with self.permit(tool, arguments) as call:
                    return cast(Callable[..., R], function)(*receiver, **call.arguments)

            @functools.wraps(function)
            async def guarded_async(*args: P.args, **kwargs: P.kwargs) -> Any:
                receiver, arguments = _name_arguments(signature.bind(*args, **kwargs))
                gone = threading.Event()
                try:
                    call = await asyncio.to_thread(self._ask, tool, arguments, None, gone)
                finally:
                    gone.set()
                report: dict[str, Any] = {}
                try:
                    with _measured(call, report):
                        return await cast(Callable[..., Any], function)(*receiver, **call.arguments)
                finally:
                    await asyncio.to_thread(self._complete, call, report)

            return cast(Callable[P, R], guarded_async) if inspect.iscoroutinefunction(function) else guarded

        return decorate

    @contextmanager
    def permit(self, tool: str, arguments: Mapping[str, Any], *, intent_id: str | None = None) -> Iterator[Call]:
        """Enter only once the call is permitted, and complete it on leaving. Use the call's own `arguments`."""
        call = self._ask(tool, arguments, intent_id, threading.Event())
        report: dict[str, Any] = {}
        try:
            with _measured(call, report):
                yield call
        finally:
            self._complete(call, report)

    def spend(
        self, *, intent_id: str, task_id: str, merchant_id: str, amount_ceiling_minor: int, currency: str, **terms: Any
    ) -> Decision:
        """Return a decision with a spend `token`. The intent id identifies the purchase, so a retry cannot buy twice."""
        request = {"intent_id": intent_id, "task_id": task_id, "merchant_id": merchant_id, "currency": currency, **terms}
        return self._spend({**request, "amount_ceiling_minor": amount_ceiling_minor}, threading.Event())

    def payer(
        self,
        *,
        task_id: str,
        merchants: Mapping[str, str],
        max_price_minor: int,
        memo: str | None = None,
        order_reference: str | None = None,
        on_payment: Callable[[Payment], object] | None = None,
    ) -> Payer:
        """Return a payer, which pays from a task for HTTP requests that are answered with 402 and an x402 challenge.

        `merchants` maps an origin, such as https://data.example, to its merchant_id in the policy. No other origin is paid.
        `max_price_minor` is the most that one request may cost, in millionths of a USDC. `memo` defaults to each request's
        method, host and path. `on_payment` is called each time that a signature is about to be sent.
        """
        terms = {"task_id": task_id, "memo": memo, "order_reference": order_reference}
        given = {name: value for name, value in terms.items() if value}
        return Payer(self._connection, self._spend, given, merchants, max_price_minor, on_payment)

    @contextmanager
    def delegate(
        self, agent: str, *, scopes: Sequence[str] | None = None, max_cost_usd: Dollars | None = None, ttl: str | None = None
    ) -> Iterator["SubAgent"]:
        """Enter with a client for a sub-agent in the current run, and end its key on leaving.

        Only the calls that go through that client are the sub-agent's. This client's key needs the scope `delegate`. By
        default the sub-agent gets all of its tools and models for an hour, and has no cap of its own.
        """
        sub_agent = self._start_sub_agent(agent, scopes, max_cost_usd, ttl)
        try:
            with self._connection.credentials.kept_renewed():
                yield sub_agent
        finally:
            self._end_sub_agent(sub_agent)

    @asynccontextmanager
    async def delegate_async(
        self, agent: str, *, scopes: Sequence[str] | None = None, max_cost_usd: Dollars | None = None, ttl: str | None = None
    ) -> AsyncIterator["SubAgent"]:
        """Like `delegate`, for `async with`."""
        sub_agent = await asyncio.to_thread(self._start_sub_agent, agent, scopes, max_cost_usd, ttl)
        try:
            with self._connection.credentials.kept_renewed():
                yield sub_agent
        finally:
            await asyncio.to_thread(self._end_sub_agent, sub_agent)

    def _start_sub_agent(
        self, agent: str, scopes: Sequence[str] | None, max_cost_usd: Dollars | None, ttl: str | None
    ) -> "SubAgent":
        run = _run.get(self._own_run)
        terms = {"scopes": scopes, "max_cost_usd": None if max_cost_usd is None else str(max_cost_usd), "ttl": ttl}
        request = {"agent": agent, "run_id": run["run_id"], "request_id": str(uuid.uuid4())}
        key, _ = self._connection.request("/v1/delegations", request | {n: v for n, v in terms.items() if v is not None})
        if not isinstance(key, dict) or not all(key.get(name) for name in ("key_id", "secret", "run_id")):
            raise Unavailable("the answer is not one of Remit's")
        return SubAgent(self, key, run)

    def _end_sub_agent(self, sub_agent: "SubAgent") -> None:
        """End the key, and never raise. The work is done, and an error would hide its result or its own error."""
        try:
            self._connection.request("/v1/delegations/" + quote(sub_agent.key_id, safe=""), method="DELETE")
        except RemitError as cause:
            logging.getLogger("remit_client").warning(
                "the key %s could not be ended, so it may be valid until it expires: %s", sub_agent.key_id, cause
            )

    def _spend(self, request: Mapping[str, Any], gone: threading.Event) -> Decision:
        decision, _ = self._decide("/v1/spend-tokens", {**_run.get(self._own_run), **request}, gone)
        if decision["decision"] != "allow" or not decision.get("token"):
            raise Denied(decision)
        return decision

    def _ask(self, tool: str, arguments: Mapping[str, Any], intent_id: str | None, gone: threading.Event) -> Call:
        judged = json.loads(json.dumps(dict(arguments), allow_nan=False))  # a copy, so that it cannot change during a wait
        intent = {**_run.get(self._own_run), "intent_id": intent_id or str(uuid.uuid4()), "tool": tool, "arguments": judged}
        decision, retried = self._decide("/v1/intents", intent, gone)
        if decision["decision"] != "allow" or not decision.get("permit"):
            raise Denied(decision)
        if decision["replayed"] and not retried:
            raise AlreadyAllowed(f"{decision['intent_id']} was already allowed, and may have run")
        call = Call(decision.get("arguments", judged), decision["permit"], decision)
        if gone.is_set():
            self._complete(call, {"outcome": "not_run"})
        return call

    def _decide(self, path: str, request: Mapping[str, Any], gone: threading.Event) -> tuple[Decision, bool]:
        decision, retried = self._connection.request(path, request)
        own_path = _path_of(request["intent_id"])
        query = urlencode({"wait": f"{POLL_SECONDS}s"} | {name: request[name] for name in request.keys() & {"task_id"}})
        passed_over = None
        while _verdict(decision) == "pending" and not gone.is_set():
            question = decision.get("question")
            answer = self._on_question(question) if self._on_question and question not in (None, passed_over) else None
            if answer:
                self._answer(own_path, answer)
            elif question:  # Remit answers polls at once while a question is open
                passed_over = question
                time.sleep(1)
            with self._connection.credentials.kept_renewed():  # a poll can outlast the secret
                decision, retried = self._connection.request(f"{own_path}?{query}", waits=POLL_SECONDS)
        return decision, retried

    def _answer(self, path: str, text: str) -> None:
        try:
            self._connection.request(f"{path}/answer", {"text": text})
        except Problem as problem:
            if problem.code != "conflict":  # the approval may have ended meanwhile
                raise

    def _complete(self, call: Call, report: Mapping[str, Any]) -> None:
        """Report the outcome, and never raise. The call has run, and an error would invite the caller to run it again."""
        try:
            self._connection.request(_path_of(call.decision["intent_id"]) + "/complete", report)
        except RemitError as cause:
            logging.getLogger("remit_client").warning(
                "a call could not be completed, so its whole hold will be charged: %s", cause
            )


class SubAgent(Remit):
    """A client with a sub-agent's key, which `Remit.delegate` gives. All of its calls belong to the run `run_id`."""

    def __init__(self, parent: Remit, key: Mapping[str, Any], run: Mapping[str, Any]) -> None:
        connection = parent._connection
        super().__init__(connection.url, key["secret"], on_question=parent._on_question, patience=connection.patience)
        self.key_id: str = key["key_id"]
        self.run_id: str = key["run_id"]
        self._own_run = {**run, "run_id": self.run_id}

    @property
    def secret(self) -> str:
        """The key's secret, to give to another process or to a model's SDK."""
        return self.current_secret()

    def __repr__(self) -> str:
        return f"SubAgent(key_id={self.key_id!r}, run_id={self.run_id!r})"


def _verdict(answer: Any) -> str:
    if not isinstance(answer, dict) or "decision" not in answer:
        raise Unavailable("the answer is not one of Remit's")
    return str(answer["decision"])


def _path_of(intent_id: str) -> str:
    return "/v1/intents/" + quote(intent_id, safe="")


def _name_arguments(bound: inspect.BoundArguments) -> tuple[list[Any], dict[str, Any]]:
    """Return a method's receiver, and the other arguments with their defaults, so that the policy sees them all."""
    bound.apply_defaults()
    receiver, arguments = [], {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        kind = bound.signature.parameters[name].kind
        if position == 0 and name in ("self", "cls"):
            receiver.append(value)
        elif kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif kind in (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.POSITIONAL_ONLY):
            raise TypeError(f"a tool's arguments have names, so {name} cannot be positional only")
        else:
            arguments[name] = value
    return receiver, arguments


@contextmanager
def _measured(call: Call, report: dict[str, Any]) -> Iterator[None]:
    token, started = _call.set(call), time.monotonic()
    report["outcome"] = "success"
    try:
        yield
    except BaseException as failure:
        report["outcome"] = "timeout" if isinstance(failure, TimeoutError) else "error"
        report["error"] = repr(failure)[:MAX_ERROR_CHARACTERS]
        raise
    finally:
        _call.reset(token)
        report["latency_ms"] = int((time.monotonic() - started) * 1000)
        if call.cost_usd is not None:
            report["cost_usd"] = f"{call.cost_usd:f}"
        if call.rollback_ref:
            report["rollback_ref"] = call.rollback_ref

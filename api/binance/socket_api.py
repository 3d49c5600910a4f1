"""One client of a WebSocket API: each message is a call, answered as soon as it is done."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import msgspec
from websockets.frames import CloseCode

from api.access import Caller
from api.binance import errors, gate
from api.binance.calls import Call
from api.binance.errors import BY_REASON, BinanceError, Failure
from api.binance.socket_calls import CallId, SocketCall, id_in, read_call
from api.binance.trading import Report, Ticket
from api.hub.connection import Connection, frame
from api.rate_limits import ORDER_PERIOD_S
from api.service import RefusedError, Service
from engine.admission.request import Request
from schemas.codes import Reason
from schemas.markets import Market

MAX_CALLS_IN_FLIGHT = 1000

logger = logging.getLogger(__name__)


class _Usage(msgspec.Struct, rename="camel", gc=False):
    rate_limit_type: str
    interval: str
    interval_num: int
    limit: int
    count: int


class _Answer(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    id: CallId
    status: int
    result: object = None
    error: object = None
    rate_limits: tuple[_Usage, ...] | None = None


class ApiSession:
    max_frames_per_s = 50_000

    def __init__(
        self,
        service: Service,
        connection: Connection,
        calls: Mapping[str, Call],
        *,
        shows_usage: bool,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self._service = service
        self._connection = connection
        self._caller = Caller(connection.address)
        self._calls = calls
        self._answers = service.traffic.answers
        self._shows_usage = shows_usage
        self._on_close = on_close
        self._is_closed = False
        self._in_flight = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def on_message(self, message: bytes) -> None:
        exchange = self._service.exchange
        if exchange.may_lag and self._in_flight < MAX_CALLS_IN_FLIGHT:
            self._in_flight += 1  # Public calls wait too, so that none overtakes another.
            exchange.when_current(partial(self._resume, message))
        else:
            self._take(message)

    def _resume(self, message: bytes, is_current: bool) -> None:
        self._in_flight -= 1
        try:
            if is_current:
                self._take(message)
            else:
                failure = gate.failure_of(self._service, RefusedError(Reason.NOT_READY))
                self._fail(_Answer(id_in(message), 200), failure)
        except Exception:
            self._give_up()
        if self._is_closed:  # The call may have subscribed.
            self._on_close()

    def _take(self, message: bytes) -> None:
        caller = self._caller
        caller.weight_limit = caller.order_limit = 0  # Until this call is charged.
        try:
            call = read_call(message)
        except BinanceError as error:
            failure = gate.turn_away(self._service, caller, error.failure)
            self._fail(_Answer(id_in(message), 200), failure)
            return
        try:
            started = self._start(call)
        except gate.CALL_ERRORS as error:
            failure = gate.turn_away(self._service, caller, gate.failure_of(self._service, error))
            self._fail(self._blank_answer(call), failure)
            return
        answer = self._blank_answer(call)
        self._in_flight += 1
        if not isinstance(started, Ticket):
            task = asyncio.create_task(self._finish(answer, started))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return
        request, market, report = started
        if self._answers.timed is None:
            self._answers.start(request)
        submit = self._service.exchange.submit
        on_answer = partial(self._report, answer, market, report)
        if self._tasks:  # One of them may have yet to start, and must not be overtaken.
            asyncio.get_running_loop().call_soon(submit, request, on_answer)
        else:
            submit(request, on_answer)

    def on_close(self) -> None:
        """Calls in flight go on to their end, so that a replace is not left half done."""
        self._is_closed = True
        self._on_close()

    def _start(self, sent: SocketCall) -> Ticket | Awaitable[object]:
        if self._in_flight >= MAX_CALLS_IN_FLIGHT:
            raise BinanceError(BY_REASON[Reason.TOO_MANY_WAITING])
        call = self._calls.get(sent.method.removeprefix("v3/"))
        if call is None:
            raise BinanceError(errors.UNSUPPORTED_CALL)
        params = sent.read_params()
        api_key, payloads = params.get("apiKey", ""), sent.payloads(params)
        return gate.start(self._service, self._caller, call, params, api_key, payloads)

    def _blank_answer(self, call: SocketCall) -> _Answer:
        """With the limits as this call left them."""
        asked = call.params.get("returnRateLimits") if call.params else None
        if not (self._shows_usage if asked is None else asked in (True, "true", "True")):
            return _Answer(call.id, 200)
        caller = self._caller
        weight = _Usage("REQUEST_WEIGHT", "MINUTE", 1, caller.weight_limit, caller.used_weight)
        if not caller.order_limit:
            return _Answer(call.id, 200, rate_limits=(weight,) if weight.limit else ())
        orders = _Usage("ORDERS", "SECOND", ORDER_PERIOD_S, caller.order_limit, caller.order_count)
        return _Answer(call.id, 200, rate_limits=(orders, weight))

    def _report(self, answer: _Answer, market: Market, report: Report, request: Request) -> None:
        self._in_flight -= 1
        if self._answers.timed is request:
            self._answers.stop()
        try:
            if request.reason:
                self._fail(answer, gate.failure_of(self._service, RefusedError(request.reason)))
            else:
                answer.result = report(market, request)
                self._send(answer)
        except Exception:  # Raising here would stop the sequencer.
            self._give_up()

    async def _finish(self, answer: _Answer, result: Awaitable[object]) -> None:
        try:
            answer.result = await result
            self._send(answer)
        except gate.CALL_ERRORS as error:
            self._fail(answer, gate.failure_of(self._service, error))
        except Exception:
            self._give_up()
        finally:
            self._in_flight -= 1

    def _fail(self, answer: _Answer, failure: Failure) -> None:
        if failure.retry_after_s:
            now_s = time.time()
            retry_ms = (int(now_s) + failure.retry_after_s) * 1000
            failure = failure._replace(
                data={"serverTime": int(now_s * 1000), "retryAfter": retry_ms}
            )
        answer.status, answer.error = failure.status, failure.as_json()
        self._send(answer)

    def _send(self, answer: _Answer) -> None:
        self._connection.write(frame(msgspec.json.encode(answer)))

    def _give_up(self) -> None:
        logger.exception("a WebSocket call could not be answered")
        self._connection.close(CloseCode.INTERNAL_ERROR, "A call could not be answered.")

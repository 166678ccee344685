"""Where work runs, so that slow requests do not hold up quick ones."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from itertools import islice
from typing import Any

from nearkin.server.rows import Record, Rows
from nearkin.server.served import Options, Served
from nearkin.tables.frames import FEW_ROWS

_LINGER_SECONDS = 0.001


class Dispatcher:
    """Explanations have a thread, and large batches another. A few rows cost hardly more than one,
    so the small requests that arrived together are answered as one batch, on the event loop."""

    def __init__(self) -> None:
        self._threads = {explains: ThreadPoolExecutor(1) for explains in (False, True)}
        self._waiting: dict[tuple[Served, Options], list[tuple[Rows, Any]]] = defaultdict(list)
        self._last_count = 0

    async def run(self, explains: bool, work: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self._threads[explains].submit(copy_context().run, work))

    async def predict(self, served: Served, records: list[Record], options: Options) -> Any:
        served.check_size(len(records), options)
        if options.explains or len(records) > FEW_ROWS:
            read = served.reader.read
            return await self.run(options.explains, lambda: served.predict(read(records), options))
        rows, loop = served.reader.read(records), asyncio.get_running_loop()
        if not self._waiting:  # The empty context keeps the batch's notices from this request.
            loop.call_soon(self._gather, 0, context=Context())
        self._waiting[served, options].append((rows, answer := loop.create_future()))
        return await answer

    def _gather(self, before: int) -> None:
        """A lone client is answered at once. In a crowd, wait while more requests keep coming."""
        count = sum(map(len, self._waiting.values()))
        if before < count < FEW_ROWS and max(count, self._last_count) > 1:
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._gather, count)
            return
        self._last_count = count
        while self._waiting:
            (served, options), asked = self._waiting.popitem()
            asked = [(rows, answer) for rows, answer in asked if not answer.cancelled()]
            try:
                answers = iter(served.predict([row for rows, _ in asked for row in rows], options))
                for rows, answer in asked:
                    answer.set_result(list(islice(answers, len(rows))))
            except Exception as error:
                for _, answer in asked:
                    answer.set_exception(error)

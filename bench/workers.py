"""Map a function over items in worker processes, so that a crash or a hang costs one item and not the run."""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import signal
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Why an item has no result: the function raised, or its process died or ran out of time."""

    reason: str
    traceback: str = ""


def isolated_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int, timeout: float
) -> Iterator[tuple[Item, Result | Failure]]:
    """Each item with its result, in the order in which they finish. `timeout` is in seconds for one item."""
    pending = deque(items)
    workers: list[_Worker[Item, Result]] = []
    try:
        while pending or workers:
            while pending and len(workers) < jobs:
                workers.append(_Worker(function, timeout))
                workers[-1].submit(pending.popleft())
            wait([worker.pipe for worker in workers], min(worker.deadline for worker in workers) - time.monotonic())
            for worker in [worker for worker in workers if worker.is_due()]:
                yield worker.item, worker.collect()
                if pending and not worker.pipe.closed:
                    worker.submit(pending.popleft())
                else:
                    worker.stop()
                    workers.remove(worker)
    finally:
        for worker in workers:
            worker.stop()


def seed_range(text: str) -> range:
    """An argument of the form `COUNT` or `START:STOP`."""
    seeds = range(*map(int, text.split(":", 1)))
    if not seeds:
        raise argparse.ArgumentTypeError(f"{text} holds no seed")
    return seeds


def positive(text: str) -> int:
    """An argument that counts processes or seconds."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


class _Worker(Generic[Item, Result]):
    """A process that takes one item at a time. It is spawned, since neither XLA nor LLVM survives a fork."""

    def __init__(self, function: Callable[[Item], Result], timeout: float) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(function, theirs), daemon=True)
        self._process.start()
        self._timeout = timeout
        theirs.close()

    def submit(self, item: Item) -> None:
        self.item, self.deadline = item, time.monotonic() + self._timeout
        with contextlib.suppress(OSError):  # `collect` reports a dead process.
            self.pipe.send(item)

    def is_due(self) -> bool:
        return self.pipe.poll() or time.monotonic() >= self.deadline

    def collect(self) -> Result | Failure:
        if not self.pipe.poll():
            self.stop()
            return Failure(f"hang: no answer in {self._timeout:g} s")
        try:
            result: Result | Failure = self.pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            self.stop()
            code = self._process.exitcode or 0
            return Failure(f"crash: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}")
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(function: Callable[[Item], Result], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it too, and stops us.
    with contextlib.suppress(EOFError):
        while True:
            item = pipe.recv()
            try:
                pipe.send(function(item))
            except Exception as error:
                pipe.send(Failure(f"{type(error).__name__}: {error}", traceback.format_exc()))

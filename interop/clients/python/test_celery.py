"""A real Celery worker, given tasks and control commands."""

import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from typing import TypedDict

from amqp.protocol import queue_declare_ok_t
from celery.exceptions import TaskRevokedError
from kombu import Queue

from shop import add, app, clock

WORKER = "worker@shop"
PATIENCE_SECONDS = 60
# The worker's two processes prefetch four tasks each.
PREFETCH = 8


class Addressing(TypedDict):
    destination: list[str]
    timeout: float


TO_WORKER = Addressing(destination=[WORKER], timeout=PATIENCE_SECONDS)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.05)


def counts(queue: str) -> queue_declare_ok_t:
    with app.connection() as connection:
        return Queue(queue).bind(connection).queue_declare(passive=True)


def setUpModule() -> None:
    command = ["celery", "--app", "shop", "worker", "--hostname", WORKER, "--concurrency", "2", "--task-events"]
    worker = subprocess.Popen([sys.executable, "-m", *command])
    unittest.addModuleCleanup(shut_down, worker)
    wait_until("the worker answers", lambda: app.control.ping([WORKER]))


def shut_down(worker: "subprocess.Popen[bytes]") -> None:
    try:
        app.control.shutdown(destination=[WORKER])
        assert worker.wait(PATIENCE_SECONDS) == 0
    finally:
        worker.terminate()


class Tasks(unittest.TestCase):
    def test_results(self) -> None:
        results = [add.delay(n, n) for n in range(20)]
        self.assertEqual([result.get(PATIENCE_SECONDS) for result in results], list(range(0, 40, 2)))

    def test_a_failure_reaches_the_caller(self) -> None:
        with self.assertRaises(TypeError):
            add.delay(1, "one").get(PATIENCE_SECONDS)

    def test_countdowns_run_and_none_early(self) -> None:
        due = time.time() + 3
        for result in [clock.apply_async(countdown=3) for _ in range(2 * PREFETCH)]:
            self.assertGreaterEqual(result.get(PATIENCE_SECONDS), due)

    def test_countdowns_beyond_the_prefetch_do_not_stall_the_worker(self) -> None:
        for _ in range(3 * PREFETCH):
            clock.apply_async(countdown=3600)
        self.assertEqual(add.delay(1, 2).get(PATIENCE_SECONDS), 3)


class QuorumQueues(unittest.TestCase):
    def test_a_countdown_waits_in_the_broker(self) -> None:
        clock.apply_async(countdown=2**20)
        self.assertEqual(counts("celery_delayed_20").message_count, 1)


class Control(unittest.TestCase):
    def test_ping(self) -> None:
        self.assertEqual(app.control.ping(**TO_WORKER), [{WORKER: {"ok": "pong"}}])

    def test_inspect(self) -> None:
        inspect = app.control.inspect(**TO_WORKER)
        self.assertEqual(inspect.registered(), {WORKER: ["shop.add", "shop.clock"]})
        self.assertEqual([stats["pool"]["max-concurrency"] for stats in (inspect.stats() or {}).values()], [2])

    def test_revoke(self) -> None:
        result = clock.apply_async(countdown=3, queue="paused")
        app.control.revoke(result.id, reply=True, **TO_WORKER)
        app.control.add_consumer("paused", reply=True, **TO_WORKER)
        self.addCleanup(app.control.cancel_consumer, "paused", reply=True, **TO_WORKER)
        with self.assertRaises(TaskRevokedError):
            result.get(PATIENCE_SECONDS)

    def test_add_and_cancel_consumer(self) -> None:
        result = add.apply_async((2, 3), queue="extra")
        app.control.add_consumer("extra", reply=True, **TO_WORKER)
        self.assertEqual(result.get(PATIENCE_SECONDS), 5)
        app.control.cancel_consumer("extra", reply=True, **TO_WORKER)
        wait_until("the consumer is gone", lambda: counts("extra").consumer_count == 0)

    def test_events(self) -> None:
        with app.connection() as connection:
            events: list[dict[str, object]] = []
            receiver = app.events.Receiver(connection, handlers={"*": events.append})
            receiver.capture(limit=1, timeout=PATIENCE_SECONDS)
        self.assertEqual(events[0]["hostname"], WORKER)

"""The queue that a graph's steps share in one process."""

import threading
import time

from sim2real.deploy.graph.local_bus import Exchange

ROUNDS = 30_000  # it takes an interruption at just the wrong moment


def test_a_wait_that_is_over_as_it_begins_still_ends():
    """As when a timer is about to be due. A graph that waited on would never read or stop again."""
    exchange, done = Exchange(), []

    def work():
        for _ in range(ROUNDS):
            exchange.post(lambda: done.append(True))
            exchange.work_once(1)
            exchange.work_once(1e-9)

    (thread := threading.Thread(target=work, daemon=True)).start()
    thread.join(60)
    assert len(done) == ROUNDS


def test_timers_still_run_while_the_queue_never_empties():
    """The watchdogs are timers, and a policy that is slower than its readings fills the queue."""
    exchange, fired = Exchange(), []

    def busy():
        exchange.post(busy)

    busy()
    exchange.timers.enter(0.02, 0, fired.append, [True])
    deadline = time.perf_counter() + 30
    while not fired and time.perf_counter() < deadline:
        exchange.work_once(1)
    assert fired

"""A Celery application. QUEUE_TYPE is classic or quorum."""

import os
import time

from celery import Celery

app = Celery("shop", broker=os.environ["AMQP_URLS"].replace(",", ";"), backend="rpc://")

if os.environ["QUEUE_TYPE"] == "quorum":
    # With these, Celery leaves countdowns to a chain of queues in the broker.
    app.conf.update(
        task_default_queue_type="quorum",
        task_default_exchange_type="topic",
        broker_transport_options={"confirm_publish": True},
    )


@app.task
def add(a: int, b: int) -> int:
    return a + b


@app.task
def clock() -> float:
    return time.time()

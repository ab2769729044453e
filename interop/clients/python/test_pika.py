"""pika's blocking connection, publishing through one node and consuming through another."""

import os
import unittest
from datetime import UTC, datetime
from decimal import Decimal

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError
from pika.spec import Basic, BasicProperties

NODES = os.environ["AMQP_URLS"].split(",")
PATIENCE_SECONDS = 30


class PikaTest(unittest.TestCase):
    def setUp(self) -> None:
        self.sender = self.connect(NODES[0])
        self.sender.confirm_delivery()
        self.receiver = self.connect(NODES[1])

    def connect(self, url: str) -> BlockingChannel:
        connection = pika.BlockingConnection(pika.URLParameters(url))
        self.addCleanup(connection.close)
        return connection.channel()

    def receive(self, queue: str) -> tuple[Basic.Deliver, BasicProperties, bytes]:
        method, properties, body = next(self.receiver.consume(queue, inactivity_timeout=PATIENCE_SECONDS))
        self.assertIsNotNone(method, f"nothing came from {queue}")
        return method, properties, body

    def test_properties_and_a_large_body_arrive_whole(self) -> None:
        sent = BasicProperties(
            content_type="application/octet-stream",
            delivery_mode=pika.DeliveryMode.Persistent,
            priority=3,
            correlation_id="c-1",
            message_id="m-1",
            timestamp=1_700_000_000,
            app_id="shop",
            headers={
                "text": "世界",
                "small": -7,
                "large": 2**40,
                "price": Decimal("9.95"),
                "at": datetime(2024, 2, 29, tzinfo=UTC),
                "nested": {"list": [1, "two", None, True], "raw": b"\xff\x00"},
            },
        )
        payload = bytes(range(256)) * 4096
        self.sender.queue_declare("parcels", durable=True)
        self.sender.basic_publish("", "parcels", payload, sent)
        _, properties, body = self.receive("parcels")
        self.assertEqual(vars(properties), vars(sent))
        self.assertEqual(body, payload)

    def test_a_nacked_message_comes_again_and_a_rejected_one_is_dead_lettered(self) -> None:
        self.sender.queue_declare("failed")
        self.sender.queue_declare("jobs", arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"})
        self.sender.basic_publish("", "jobs", b"job")
        first, _, _ = self.receive("jobs")
        self.receiver.basic_nack(first.delivery_tag)
        second, _, _ = self.receive("jobs")
        self.assertEqual((first.redelivered, second.redelivered), (False, True))
        self.receiver.basic_reject(second.delivery_tag, requeue=False)
        self.receiver.cancel()
        _, properties, body = self.receive("failed")
        death = properties.headers["x-death"][0]
        self.assertEqual((body, death["queue"], death["reason"], death["count"]), (b"job", "jobs", "rejected", 1))

    def test_an_unroutable_message_is_returned(self) -> None:
        with self.assertRaises(UnroutableError) as raised:
            self.sender.basic_publish("amq.direct", "nowhere", b"lost", mandatory=True)
        [returned] = raised.exception.messages
        self.assertEqual((returned.method.reply_code, returned.body), (312, b"lost"))

    def test_a_full_queue_refuses(self) -> None:
        self.sender.queue_declare("narrow", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        self.sender.basic_publish("", "narrow", b"fits")
        with self.assertRaises(NackError):
            self.sender.basic_publish("", "narrow", b"does not")
        method, _, body = self.receiver.basic_get("narrow", auto_ack=True)
        self.assertEqual((body, method.message_count), (b"fits", 0))

    def test_a_missing_queue_closes_the_channel(self) -> None:
        with self.assertRaises(ChannelClosedByBroker) as raised:
            self.receiver.queue_declare("missing", passive=True)
        self.assertEqual(raised.exception.reply_code, 404)

"""Publishes and consumes over gRPC, with nothing of Ferry but its .proto files.

In this folder, while `ferry dev` runs:

    python3 -m venv venv && venv/bin/pip install --requirement requirements.txt
    venv/bin/python -m grpc_tools.protoc -I ../../api --python_out=. --pyi_out=. --grpc_python_out=. ../../api/ferry/v1/*.proto
    venv/bin/python orders.py

FERRY_ADDRESS, FERRY_USER and FERRY_PASSWORD choose another node and login.
"""

import base64
import os
from queue import SimpleQueue

import grpc

from ferry.v1.broker_pb2_grpc import BrokerStub
from ferry.v1.consume_pb2 import ConsumeRequest, Settlement, Stop, Subscribe
from ferry.v1.message_pb2 import Message, Value
from ferry.v1.publish_pb2 import PublishRequest
from ferry.v1.topology_pb2 import DeclareQueueRequest

QUEUE = "python-orders"
ORDERS = {"tea": "asia", "coffee": "africa", "cocoa": "america"}

Metadata = tuple[tuple[str, str], ...]


def log_in(user: str, password: str) -> Metadata:
    return (("authorization", "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()),)


def publish(broker: BrokerStub, login: Metadata) -> None:
    broker.DeclareQueue(DeclareQueueRequest(name=QUEUE), metadata=login, timeout=10)
    for item, region in ORDERS.items():
        message = Message(body=item.encode(), headers={"region": Value(text=region)})
        # This returns once a majority of nodes has the message on disk.
        broker.Publish(PublishRequest(queue=QUEUE, message=message), metadata=login, timeout=10)


def consume(broker: BrokerStub, login: Metadata, count: int) -> None:
    requests: SimpleQueue[ConsumeRequest | None] = SimpleQueue()  # None closes the sending side.
    requests.put(ConsumeRequest(subscribe=Subscribe(queue=QUEUE)))
    # The call ends once every acknowledgement is stored.
    for response in broker.Consume(iter(requests.get, None), metadata=login):
        for delivery in response.deliveries:
            print(f"received {delivery.message.body.decode()} from {delivery.message.headers['region'].text}")
            requests.put(ConsumeRequest(settle=Settlement(ack=[delivery.tag])))
            count -= 1
            if count == 0:
                requests.put(ConsumeRequest(stop=Stop()))
        if response.stopped:
            requests.put(None)


def main() -> None:
    login = log_in(os.getenv("FERRY_USER", "guest"), os.getenv("FERRY_PASSWORD", "guest"))
    with grpc.insecure_channel(os.getenv("FERRY_ADDRESS", "127.0.0.1:7672")) as channel:
        broker = BrokerStub(channel)
        publish(broker, login)
        consume(broker, login, len(ORDERS))


if __name__ == "__main__":
    main()

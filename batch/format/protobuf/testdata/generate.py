"""Writes golden.json with Confluent's serializer.

It needs: pip install 'confluent-kafka[protobuf]' grpcio-tools
"""

import json
import subprocess
import sys
import tempfile

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out", folder, "shop.proto"],
        check=True,
    )
    sys.path.append(folder)
    from shop_pb2 import Order, Refund

client = SchemaRegistryClient.new_client({"url": "mock://"})
messages = [
    Order(
        shop_id="acme",
        count=-(2**63),
        rank=-1,
        state="PAID",
        at={"seconds": -1, "nanos": 999999999},
        weight={"value": 0.1},
        to={"city": "Zürich"},
        amount="19.90",
        serial=2**64 - 1,
        card="visa",
        tags={"a": 1},
    ),
    Order(),
    Order(rank=0, at={}, weight={}, to={}, cash=True, amount="0"),
    Refund(shop_id="acme"),
    Refund.Line(shop_id="bolt"),
]
records = [
    ProtobufSerializer(type(m), client)(m, SerializationContext("orders", "value")).hex()
    for m in messages
]
with open("golden.json", "w") as out:
    json.dump(records, out, indent=1)

"""Writes golden.json with Confluent's serializer: pip install 'confluent-kafka[avro]'."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

client = SchemaRegistryClient.new_client({"url": "mock://"})
schemas: list[object] = []
records: list[object] = []


def record(name: str, **fields: object) -> dict[str, object]:
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": k, **v} if isinstance(v, dict) and "aliases" in v else {"name": k, "type": v}
            for k, v in fields.items()
        ],
    }


def logical(base: str, name: str, /, **more: object) -> dict[str, object]:
    return {"type": base, "logicalType": name, **more}


def write(subject: str, definition: object, references: list[str], *values: object) -> None:
    schema = Schema(json.dumps(definition), "AVRO", [SchemaReference(r, r, 1) for r in references])
    schemas.append(
        {
            "ID": client.register_schema(subject, schema),
            "Subject": subject,
            "Text": schema.schema_str,
            "References": references,
        }
    )
    for value in values:
        serialize = AvroSerializer(
            client, schema, conf={"subject.name.strategy": lambda *_: subject}
        )
        records.append(serialize(value, SerializationContext("orders", "value")).hex())


key = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
write("geo.Place", record("geo.Place", city=["null", "string"]), [])
write(
    "first",
    record(
        "shop.Order",
        shop="string",
        count="int",
        weight="float",
        note="string",
        amount=logical("bytes", "decimal", precision=9, scale=1),
        at=logical("long", "timestamp-millis"),
        key=logical("string", "uuid"),
    ),
    [],
    dict(
        shop="acme",
        count=-3,
        weight=0.5,
        note="x",
        amount=Decimal("-19.9"),
        key=key,
        at=datetime(1969, 12, 31, 23, 59, 59, 999000, UTC),
    ),
)
second = dict(
    tags={"a": [1, 2], "b": []},
    at=datetime(2026, 1, 31, 12, 0, 0, 123456, UTC),
    origin={"city": "Lima"},
    to={"city": "Zürich"},
    state="PAID",
    before="NEW",
    day=date(2026, 2, 28),
    paid=True,
    weight=0.1,
    count=2**63 - 1,
    amount=Decimal("123456789012345678901234567890.1200"),
    store="bolt",
    key=key.bytes,
)
write(
    "second",
    record(
        "shop.Order",
        tags={"type": "map", "values": {"type": "array", "items": "long"}},
        at=["null", logical("long", "timestamp-micros")],
        origin="geo.Place",
        to=["geo.Place", "null"],
        before={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        state="State",
        day=logical("int", "date"),
        paid="boolean",
        weight="double",
        count="long",
        amount=logical("fixed", "decimal", name="Money", size=20, precision=38, scale=4),
        store={"type": "string", "aliases": ["shop"]},
        key=logical("fixed", "uuid", name="Key", size=16),
    ),
    ["geo.Place"],
    second,
    {**second, "at": None, "to": None, "amount": Decimal("-0.01")},
    {**second, "amount": Decimal("0.125")},
)

with open("golden.json", "w") as out:
    json.dump({"Schemas": schemas, "Records": records}, out, indent=1)

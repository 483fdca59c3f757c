"""Answers the request on stdin with DuckDB.

reference.go defines the request and the answers, and digest.go the digest.
"""

import json
import sys
from typing import Any

import duckdb

PRIME = 2**31 - 1
BASE = 1_000_003


def plain(column: str, kind: str) -> str:
    """Returns SQL for a column as a text or a whole number."""
    if kind == "VARCHAR":
        return column
    if kind == "TIMESTAMP":
        return f"epoch_ms({column})"
    if kind.startswith("DECIMAL"):
        scale = int(kind.rstrip(")").split(",")[1])
        return f"({column} * {10**scale})::BIGINT"
    return f"{column}::BIGINT"


def number(column: str, kind: str) -> str:
    """Returns SQL for the number that stands for a column in the digest."""
    if kind != "VARCHAR":
        return plain(column, kind)
    ends = f"ascii({column}) * 256 + ascii(right({column}, 1))"
    return f"strlen({column}) * 65536 + {ends}"


def answer(db: duckdb.DuckDBPyConnection, question: dict[str, Any], lines: bool) -> dict[str, Any]:
    kinds = [row[1] for row in db.execute(f"DESCRIBE {question['SQL']}").fetchall()]
    names = [f"c{i}" for i in range(len(kinds))]
    rows = f"({question['SQL']}) AS result({', '.join(names)})"
    skip = question["Skip"] or []
    columns = [(names[i], kind) for i, kind in enumerate(kinds) if i not in skip]

    polynomial = "0::BIGINT"
    for column in columns:
        polynomial = f"(({polynomial}) * {BASE} + {number(*column)}) % {PRIME}"
    [(count, total)] = db.execute(
        f"SELECT count(*), coalesce(sum(h * h % {PRIME}), 0)"
        f" FROM (SELECT {polynomial} AS h FROM {rows})"
    ).fetchall()
    result = {"Rows": count, "Hash": total}
    if lines:
        values = ", ".join(plain(*column) for column in columns)
        found = db.execute(f"SELECT concat_ws(chr(9), {values}) FROM {rows}")
        result["Lines"] = [line for (line,) in found.fetchall()]
    return result


def main() -> None:
    request = json.load(sys.stdin)
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    for name, value in (request["Variables"] or {}).items():
        db.execute(f"SET VARIABLE {name} = ?", [value])
    if request["Setup"]:
        db.execute(request["Setup"])
    answers = {q["Name"]: answer(db, q, request["Lines"]) for q in request["Questions"]}
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()

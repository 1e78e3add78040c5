"""Write Parquet with pyarrow (write DIR), or check copies of it with pyarrow and DuckDB (check FILE...)."""

import datetime
import decimal
import math
import random
import sys
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 30000
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def sample() -> pa.Table:
    r = random.Random(1)
    person = pa.struct([("tags", pa.list_(pa.string())), ("age", pa.int16())])
    columns: dict[str, tuple[pa.DataType, Any]] = {
        "id": (pa.int64(), lambda i: i - 100),
        "ok": (pa.bool_(), lambda i: i % 3 == 0),
        "tiny": (pa.int8(), lambda i: r.randint(-128, 127)),
        "real": (pa.float32(), lambda i: r.choice([0.0, 1.5, 2.5])),
        "score": (pa.float64(), lambda i: r.gauss(0, 1e6)),
        "city": (pa.string(), lambda i: r.choice(["", "北京", "Oslo"]) if i < ROWS // 2 else f"town {i}"),
        "long": (pa.string(), lambda i: r.choice("a界\U0010ffff") * 70 + str(i)),
        "raw": (pa.binary(), lambda i: r.randbytes(r.randrange(5))),
        "price": (pa.decimal128(9, 2), lambda i: decimal.Decimal(r.randint(-9999, 9999)) / 100),
        "sum": (pa.decimal128(18, 0), lambda i: decimal.Decimal(r.randint(1 - 10**18, 10**18 - 1))),
        "huge": (pa.decimal128(38, 4), lambda i: decimal.Decimal(f"{r.randint(1 - 10**38, 10**38 - 1)}e-4")),
        "day": (pa.date32(), lambda i: r.randint(-700000, 2900000)),
        "seen": (pa.timestamp("us", "UTC"), lambda i: EPOCH + datetime.timedelta(microseconds=r.randint(-(10**15), 10**15))),
        "grid": (pa.list_(pa.list_(pa.int32())), lambda i: [[i, None], [], None][: i % 4]),
        "people": (pa.map_(pa.int32(), person), lambda i: [(1, None), (i + 2, {"tags": ["a"], "age": 3})][: i % 3]),
    }
    return pa.table(
        {name: pa.array([None if r.random() < 0.1 else make(i) for i in range(ROWS)], t) for name, (t, make) in columns.items()}
    )


def write(folder: str) -> None:
    rare = {
        "id": "DELTA_BINARY_PACKED",
        "ok": "RLE",
        "tiny": "BYTE_STREAM_SPLIT",
        "real": "BYTE_STREAM_SPLIT",
        "score": "BYTE_STREAM_SPLIT",
        "long": "DELTA_BYTE_ARRAY",
        "raw": "DELTA_LENGTH_BYTE_ARRAY",
        "huge": "DELTA_BYTE_ARRAY",
    }
    forms: dict[str, dict[str, Any]] = {
        "default": {},
        "v2": {"data_page_version": "2.0", "compression": "zstd", "write_page_checksum": True, "data_page_size": 3000},
        "delta": {"use_dictionary": False, "column_encoding": rare, "compression": "gzip", "data_page_version": "2.0"},
        "int96": {"use_deprecated_int96_timestamps": True, "version": "1.0", "compression": "brotli"},
        "integers": {"store_decimal_as_integer": True, "compression": "lz4", "row_group_size": 777},
        "fallback": {"dictionary_pagesize_limit": 2000, "compression": "none", "use_compliant_nested_type": False},
    }
    table = sample()
    for name, options in forms.items():
        pq.write_table(table, f"{folder}/{name}", **options)
        print(name)

    values = [
        (pa.uint8(), 255),
        (pa.uint32(), 2**32 - 1),
        (pa.uint64(), 2**64 - 1),
        (pa.float16(), -1.5),
        (pa.time32("ms"), 3723004),
        (pa.time64("ns"), 86400 * 10**9 - 1),
        (pa.uuid(), bytes(15) + b"\xff"),
        (pa.decimal256(60, 2), decimal.Decimal("-" + "9" * 50 + ".25")),
        (pa.null(), None),
        (pa.timestamp("ms"), -1),
        (pa.binary(2), b"ab"),
    ]
    pq.write_table(pa.table({f"c{i}": pa.array([v], t) for i, (t, v) in enumerate(values)}), f"{folder}/rare")

    # The first bad value would be completed by the length byte of the one after it.
    flat = pa.array([b"good", None, b"\xe4\xb8", b"x" * 128]).view(pa.string())
    nested = pa.array([[b"good"], None, [], [b"", b"\xff"]]).view(pa.list_(pa.string()))
    pq.write_table(pa.table({"flat": flat, "nested": nested}), f"{folder}/bad-text", use_dictionary=False)


def check_statistics(file: pq.ParquetFile) -> None:
    for g in range(file.num_row_groups):
        rows, group = file.read_row_group(g), file.metadata.row_group(g)
        for chunk in map(group.column, range(group.num_columns)):
            name, stats = chunk.path_in_schema, chunk.statistics
            if "." in name or chunk.physical_type == "INT96":
                continue
            present = rows[name].drop_null().to_pylist()
            assert stats.null_count == rows[name].null_count, name
            if name == "long":
                assert not stats.has_min_max or stats.min <= min(present) and max(present) <= stats.max
            else:
                assert (stats.min, stats.max) == (min(present), max(present)), name
            if name == "real":
                assert math.copysign(1, stats.min) == -1


def check(paths: list[str]) -> None:
    table = sample()
    db = duckdb.connect()
    db.register("want", table)
    db.execute("SET TimeZone = 'UTC'")
    for path in paths:
        file = pq.ParquetFile(path, page_checksum_verification=True)
        got = file.read().cast(table.schema)
        assert [name for name in table.column_names if not got[name].equals(table[name])] == []
        assert file.num_row_groups > 1
        check_statistics(file)
        codecs = db.sql(f"SELECT DISTINCT compression FROM parquet_metadata('{path}')").fetchall()
        if codecs != [("LZ4",)]:  # DuckDB lacks Hadoop's framing
            db.read_parquet(path).create_view("got")
            for test in ["true", "id = 20000", "city IS NULL", "long > '界'", "huge < 0", "price = -1.5", "real = 0"]:
                query = f"(FROM want WHERE {test} EXCEPT ALL FROM got WHERE {test}) UNION ALL (FROM got EXCEPT ALL FROM want)"
                assert db.sql(query).fetchall() == [], test
        print("equal")


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(sys.argv[2])
    else:
        check(sys.argv[2:])

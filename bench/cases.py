"""The table of cases."""

from dataclasses import replace

from bench import shapes
from bench.model import Case, Form, Json, Tool, Transform

CSV = Form("csv")
TEXT = Form("text")
JSON = Form("json")
PARQUET = Form("parquet", "snappy")
INDEX = Form("index")
UNPARSED = Form("unparsed")


def hdfs(form: Form) -> Form:
    return replace(form, hdfs=True)


def dx(name: str, column: str, *paras: str) -> Json:
    index = [c.name for c in shapes.USUAL.columns].index(column)
    return {"name": name, "parameter": {"columnIndex": index, "paras": paras}}


THREE_DX = Transform(
    (
        dx("dx_substr", "title", "0", "6"),
        dx("dx_replace", "digest", "4", "8", "****"),
        dx("dx_pad", "city", "l", "6", "-"),
    ),
    {"title": "title[:6]", "digest": "digest[:4] || '****' || digest[13:]", "city": "lpad(coalesce(city, ''), 6, '-')"},
)
EXPR = Transform(
    ({"name": "expr", "parameter": {"filter": "ratio < 0.9", "set": {"user_id": "user_id * 2 + 1"}}},),
    {"user_id": "user_id * 2 + 1"},
    keep="ratio < 0.9",
)

FORMATS = [
    Case("csv-parquet", CSV, PARQUET),
    Case("text-parquet", TEXT, PARQUET),
    Case("json-parquet", JSON, PARQUET),
    Case("parquet-csv", PARQUET, CSV),
    Case("parquet-text", PARQUET, TEXT),
    Case("parquet-json", PARQUET, JSON),
    Case("csv-text", CSV, TEXT),
    Case("text-text", TEXT, TEXT),
]

CODECS: list[Case] = []
for codec in ("gzip", "zstd", "deflate", "bzip2", "snappy", "lz4"):
    packed = Form("csv", codec)
    peer: Tool = "spark" if packed.needs_hadoop_codec else "duckdb"
    CODECS += [Case(f"read-{codec}", packed, PARQUET, (peer,)), Case(f"write-{codec}", PARQUET, packed, (peer,))]
for codec in ("gzip", "zstd"):
    packed = Form("parquet", codec)
    CODECS += [Case(f"read-parquet-{codec}", packed, CSV), Case(f"write-parquet-{codec}", CSV, packed)]

ON_HDFS = [
    Case(f"hdfs-{case.name}", hdfs(case.source), hdfs(case.target), ("spark",))
    for case in FORMATS + CODECS
    if "zstd" not in (case.source.codec, case.target.codec)  # Spark needs Hadoop's native library for it
]

SEARCH: list[Case] = []
for form in (CSV, JSON, PARQUET):
    peers: tuple[Tool, ...] = ("ceiling", "spark", "elasticdump") if form == JSON else ("ceiling", "spark")
    SEARCH += [
        Case(f"load-{form.format}", form, INDEX, peers, shapes.DOCUMENTS),
        Case(f"export-{form.format}", INDEX, form, peers, shapes.DOCUMENTS),
    ]

SHAPES = [
    Case("gbk-csv-parquet", CSV, PARQUET, ("spark",), shapes.GBK),
    Case("nested-json-parquet", JSON, PARQUET, shape=shapes.NESTED),
    Case("nested-parquet-json", PARQUET, JSON, shape=shapes.NESTED),
    Case("many-files-csv-parquet", CSV, PARQUET, shape=shapes.MANY_FILES),
]
for shape in (shapes.NARROW, shapes.WIDE, shapes.NUMERIC, shapes.LONG_TEXT, shapes.LARGE_ROWS, shapes.QUOTED):
    SHAPES += [
        Case(f"{shape.name}-csv-parquet", CSV, PARQUET, shape=shape),
        Case(f"{shape.name}-parquet-csv", PARQUET, CSV, shape=shape),
    ]

SMALL = [
    Case("one-row", CSV, PARQUET, (), shapes.ONE_ROW),
    Case("one-row-hdfs", hdfs(CSV), hdfs(PARQUET), (), shapes.ONE_ROW),
    Case("one-row-index", CSV, INDEX, (), shapes.ONE_ROW),
    Case("thousand-rows", CSV, PARQUET, (), shapes.THOUSAND_ROWS),
]

COSTS = [
    Case("one-channel", CSV, PARQUET, (), channels=1, baseline="csv-parquet"),
    Case("ten-times", CSV, PARQUET, times=10, baseline="csv-parquet"),
    Case("three-dx", CSV, PARQUET, transform=THREE_DX, baseline="csv-parquet"),
    Case("expr", CSV, PARQUET, transform=EXPR, baseline="csv-parquet"),
    Case("tenth-dirty", CSV, PARQUET, shape=shapes.DIRTY, baseline="csv-parquet"),
]

COPIES: list[Case] = []
for shape in (shapes.SMALL_FILES, shapes.LARGE_FILE):
    COPIES += [
        Case(f"put-{shape.name}", UNPARSED, hdfs(UNPARSED), ("hadoop",), shape),
        Case(f"get-{shape.name}", hdfs(UNPARSED), UNPARSED, ("hadoop",), shape),
    ]

GROUPS = {
    "formats": FORMATS,
    "codecs": CODECS,
    "hdfs": ON_HDFS,
    "search": SEARCH,
    "shapes": SHAPES,
    "small": SMALL,
    "costs": COSTS,
    "copies": COPIES,
}

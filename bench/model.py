"""What a benchmark case is made of."""

from dataclasses import dataclass, field
from typing import Literal

from bench.shapes import USUAL, Shape

type Json = dict[str, object]
Tool = Literal["sluice", "duckdb", "spark", "elasticdump", "ceiling", "hadoop"]

SUFFIXES = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "deflate": ".deflate", "snappy": ".snappy", "lz4": ".lz4"}


@dataclass(frozen=True)
class Form:
    """How and where records are kept."""

    format: Literal["csv", "text", "json", "parquet", "index", "unparsed"]
    codec: str = "none"
    hdfs: bool = False

    @property
    def file_name(self) -> str:
        return f"data.{self.format}" + ("" if self.format == "parquet" else SUFFIXES.get(self.codec, ""))

    @property
    def needs_hadoop_codec(self) -> bool:
        """Whether the files are in a compression that DuckDB lacks."""
        return self.format != "parquet" and self.codec not in ("none", "gzip", "zstd")


@dataclass(frozen=True)
class Transform:
    """A job's transformers, and the SQL that gives the same records."""

    transformers: tuple[Json, ...] = ()
    values: dict[str, str] = field(default_factory=dict)
    keep: str = "true"

    def query(self, relation: str) -> str:
        changes = ", ".join(f"{value} AS {name}" for name, value in self.values.items())
        return f"SELECT * {f'REPLACE ({changes})' if changes else ''} FROM {relation} WHERE {self.keep}"


@dataclass(frozen=True)
class Case:
    name: str
    source: Form
    target: Form
    peers: tuple[Tool, ...] = ("duckdb",)
    shape: Shape = USUAL
    channels: int = 2
    times: int = 1  # how often the source's one file holds the shape's records
    transform: Transform = Transform()
    baseline: str = ""  # another case, whose time with sluice this one's is compared with


@dataclass(frozen=True)
class Task:
    """One run of a case. A place is a local directory, a directory on HDFS, or the name of an index."""

    case: Case
    source: str
    target: str

"""Makes each case's input, once, and keeps it in the cache."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench import copies, duck, env, spark
from bench.model import Form
from bench.shapes import Shape

MASTER = Form("parquet", "snappy")


def cached(shape: Shape, name: str, make: Callable[[Path], object]) -> Path:
    definition = hashlib.sha256(repr((shape, shape.query())).encode()).hexdigest()[:8]
    directory = env.CACHE / f"{shape.name}-{shape.rows}-{definition}" / name
    if not directory.exists():
        print(f"making {directory}", file=sys.stderr)
        partial = directory.with_name(f"partial-{name}")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(directory)
    return directory


def records(shape: Shape) -> str:
    """The SQL relation that all other forms are made from."""
    directory = cached(shape, "master", lambda into: duck.connect().execute(duck.copy(shape.query(), MASTER, into)))
    return duck.scan(MASTER, directory, {})


def files(shape: Shape, form: Form) -> Path:
    """A local directory that holds the shape's records in the given form."""
    return cached(shape, f"{form.format}-{form.codec}", lambda into: write(shape, form, into))


def repeated(shape: Shape, form: Form, times: int) -> Path:
    """As files() gives, for a text form, with the file's content several times over."""
    once = files(shape, form)

    def make(directory: Path) -> None:
        with (directory / form.file_name).open("wb") as file:
            subprocess.run(["cat", *[once / form.file_name] * times], stdout=file, check=True)

    return once if times == 1 else cached(shape, f"{once.name}-times-{times}", make)


def write(shape: Shape, form: Form, directory: Path) -> None:
    if form.format == "unparsed":
        copies.write(shape, directory)
        return
    if form.needs_hadoop_codec:
        spark.compress(files(shape, replace(form, codec="none")), directory, form.codec)
        return
    spoiled = ""
    if shape.dirty:
        name = shape.columns[1].name
        spoiled = f"REPLACE (if({shape.dirty}, 'n/a', {name}::VARCHAR) AS {name})"
    query = f"SELECT * {spoiled} FROM {records(shape)}"
    duck.connect().execute(duck.copy(query, form, directory))

    file = directory / form.file_name
    if shape.encoding != "UTF-8":
        recoded = directory / "recoded"
        subprocess.run(["iconv", "-f", "UTF-8", "-t", shape.encoding, "-o", recoded, file], check=True)
        recoded.replace(file)
    if shape.files > 1:
        options = ["-n", f"l/{shape.files}", "-d", "-a6", f"--additional-suffix={file.suffix}"]
        subprocess.run(["split", *options, file, directory / "part-"], check=True)
        file.unlink()


def wrapped(shape: Shape, name: str, template: str) -> Path:
    """A file with each record's id and JSON text put into the template."""
    iso_times = ", ".join(
        f"strftime({c.name}, '%Y-%m-%dT%H:%M:%S.%gZ') AS {c.name}" if c.type == "timestamp" else c.name
        for c in shape.columns
    )

    def make(directory: Path) -> None:
        rows = duck.connect().execute(f"SELECT id, to_json(r) FROM (SELECT {iso_times} FROM {records(shape)}) AS r")
        with (directory / "data.json").open("w", encoding="utf-8") as lines:
            while batch := rows.fetchmany(10_000):
                lines.writelines(template % row for row in batch)

    return cached(shape, name, make) / "data.json"


def bulk_file(shape: Shape) -> Path:
    return wrapped(shape, "bulk", '{"index":{"_id":"%d"}}\n%s\n')


def dump_file(shape: Shape) -> Path:
    """The records as elasticdump reads them."""
    return wrapped(shape, "dump", '{"_id":"%d","_source":%s}\n')

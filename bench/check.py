"""Checks that an output holds the right records, in any order. DuckDB reads them all."""

from dataclasses import dataclass, replace
from pathlib import Path

from bench import copies, data, duck, env, search
from bench.model import Case, Form, Task
from bench.shapes import Column


@dataclass(frozen=True)
class Checksum:
    rows: int
    total: int


def typed(column: Column) -> str:
    """Tools differ in how they write a time: with a zone, without, or as milliseconds."""
    if column.type not in ("timestamp", "date"):
        return f"{column.name}::{column.sql_type}"
    text = f"{column.name}::VARCHAR"
    time = f"CASE WHEN {text} SIMILAR TO '[0-9]+' THEN epoch_ms({text}::BIGINT) ELSE {text}::TIMESTAMPTZ::TIMESTAMP END"
    return f"{time}::{column.type}"


def checksum(case: Case, relation: str) -> Checksum:
    values = ", ".join(typed(column) for column in case.shape.columns)
    [(rows, total)] = duck.connect().execute(f"SELECT count(*), sum(hash({values})) FROM {relation}").fetchall()
    return Checksum(rows, total or 0)


def expected(case: Case) -> Checksum:
    if case.source.format == "unparsed":
        return Checksum(*copies.digest(data.files(case.shape, case.source)))
    clean = f"(SELECT * FROM {data.records(case.shape)} WHERE NOT ({case.shape.dirty or 'false'}))"
    once = checksum(case, f"({case.transform.query(clean)})")
    return Checksum(once.rows * case.times, once.total * case.times)


def found(task: Task, scratch: Path) -> tuple[Checksum, int | None]:
    """Returns the output's checksum and, for files, their size in bytes. Scratch is an empty directory."""
    form, directory, size = task.case.target, Path(task.target), None
    if form.format == "index":
        form, directory = Form("json"), scratch
        search.save(task.target, directory / form.file_name)
    else:
        if form.hdfs:
            directory = scratch / "fetched"
            env.hadoop_fs("-get", task.target, directory)
        size = sum(file.stat().st_size for file in env.data_files(directory))
    if form.format == "unparsed":
        return Checksum(*copies.digest(directory)), size
    if form.needs_hadoop_codec:
        packed, form, directory = env.data_files(directory), replace(form, codec="none"), scratch / "unpacked"
        directory.mkdir()
        with (directory / form.file_name).open("wb") as plain:
            env.hadoop_fs("-text", *(f"file://{file}" for file in packed), stdout=plain)
    types = {column.name: column.duck_type or "VARCHAR" for column in task.case.shape.columns}
    return checksum(task.case, duck.scan(form, directory, types)), size

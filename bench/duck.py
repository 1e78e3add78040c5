"""DuckDB: its SQL for each form, and its run as a peer."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import duckdb

from bench import env, measure
from bench.model import Form, Task

DIALECTS = {
    "csv": {"header": "false", "delim": ",", "quote": '"', "escape": '"'},
    "text": {"header": "false", "delim": "\t", "quote": "", "escape": "", "nullstr": "\\N"},
}


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"threads": env.THREADS, "autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def scan(form: Form, directory: Path, types: Mapping[str, str], skip_dirty: bool = False) -> str:
    files = f"[{', '.join(map(literal, env.data_files(directory)))}]"
    if form.format == "parquet":
        return f"read_parquet({files})"
    common = f"{files}, columns = {dict(types)}, compression = '{form.codec.replace('none', 'uncompressed')}'"
    if form.format == "json":
        return f"read_json({common}, format = 'newline_delimited')"
    dialect = ", ".join(f"{key} = {literal(value)}" for key, value in DIALECTS[form.format].items())
    return (
        f"read_csv({common}, {dialect}, auto_detect = false, allow_quoted_nulls = false, ignore_errors = {skip_dirty})"
    )


def copy(query: str, form: Form, directory: Path) -> str:
    options = {"format": form.format.replace("text", "csv"), "compression": form.codec.replace("none", "uncompressed")}
    listed = ", ".join(f"{key} {literal(value)}" for key, value in (options | DIALECTS.get(form.format, {})).items())
    return f"COPY ({query}) TO {literal(directory / form.file_name)} ({listed})"


def run(task: Task) -> measure.Usage:
    """Runs the task in a new process, which times itself so that Python's start is not counted."""
    case, target = task.case, Path(task.target)
    types = {column.name: column.sql_type for column in case.shape.columns}
    rows = scan(case.source, Path(task.source), types, skip_dirty=bool(case.shape.dirty))
    target.mkdir()
    script = target.with_suffix(".sql")
    script.write_text(copy(case.transform.query(rows), case.target, target))
    _, printed = measure.command([sys.executable, "-B", "-m", "bench.duck", script])
    return measure.Usage(**json.loads(printed))


if __name__ == "__main__":
    database, statement = connect(), Path(sys.argv[1]).read_text()
    print(json.dumps(asdict(measure.in_process(os.getpid(), lambda: database.execute(statement)))))

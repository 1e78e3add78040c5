"""sluice's job file for a task, and its run."""

import json
from pathlib import Path

from bench import env, measure, search
from bench.model import Form, Json, Task


def file_settings(form: Form, place: str) -> Json:
    settings: Json = {"defaultFS": env.address("hdfs") if form.hdfs else "file:///", "path": place}
    if form.format == "unparsed":
        return settings | {"syncMode": "copy"}
    settings["fileType"] = form.format
    if form.format in ("csv", "text"):
        settings["fieldDelimiter"] = "," if form.format == "csv" else "\t"
    return settings


def reader(task: Task) -> Json:
    form, shape = task.case.source, task.case.shape
    columns: list[Json] = [{"name": column.name, "type": column.type} for column in shape.columns]
    if form.format == "index":
        return {
            "name": "esreader",
            "parameter": {"endpoint": env.address("es"), "index": task.source, "column": columns},
        }
    settings = file_settings(form, task.source)
    if form.format in ("csv", "text"):
        columns = [{"index": n, **column} for n, column in enumerate(columns)]
        settings["encoding"] = shape.encoding
    return {"name": "hdfsreader", "parameter": {**settings, "column": columns}}


def writer(task: Task) -> Json:
    form, columns = task.case.target, task.case.shape.columns
    if form.format == "index":
        settings: Json = {
            "endpoint": env.address("es"),
            "index": task.target,
            "dynamic": True,  # the index exists, with the mapping that every tool gets
            "primaryKeyInfo": {"type": "specific", "column": ["id"]},
            "column": [{"name": column.name, "type": search.field_type(column)} for column in columns],
        }
        return {"name": "eswriter", "parameter": settings}
    settings = file_settings(form, task.target) | {"compress": form.codec, "writeMode": "nonConflict"}
    settings["column"] = [{"name": column.name, "type": column.type} for column in columns]
    return {"name": "hdfswriter", "parameter": settings}


def job(task: Task) -> Json:
    case = task.case
    content: Json = {"reader": reader(task), "writer": writer(task)}
    if case.transform.transformers:
        content["transformer"] = case.transform.transformers
    setting = {"speed": {"channel": case.channels}, "errorLimit": {"record": -1 if case.shape.dirty else 0}}
    return {"common": {"column": {"timeZone": "UTC"}}, "job": {"setting": setting, "content": [content]}}


def run(task: Task, binary: Path, scratch: Path) -> measure.Usage:
    """Leaves the job file in the cache, for running again under a profiler."""
    job_file = env.CACHE / "jobs" / f"{task.case.name}.json"
    job_file.parent.mkdir(exist_ok=True)
    job_file.write_text(json.dumps(job(task), indent=2))
    dirty = scratch / "dirty.jsonl"
    dirty.unlink(missing_ok=True)
    return measure.command([binary, "run", "--dirty", dirty, job_file])[0]

"""The search server: its indices, its own ceiling, and elasticdump."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from bench import env, measure
from bench.model import Json, Task
from bench.shapes import Column, Shape

BATCH = 5000
CONNECTIONS = 4
SHARDS = 2
FIELD_TYPES = {"bigint": "long", "int": "integer", "decimal": "double", "timestamp": "date", "string": "keyword"}


def request(method: str, path: str, body: Json | bytes | None = None) -> bytes:
    payload = json.dumps(body).encode() if isinstance(body, dict) else body
    with closing(HTTPConnection(urlsplit(env.address("es")).netloc, timeout=600)) as connection:
        connection.request(method, path, payload, {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = response.read()
    if response.status >= 300:
        raise measure.ToolError(f"{method} {path}: {reply[:2000].decode(errors='replace')}")
    return reply


def field_type(column: Column) -> str:
    name = column.type.partition("(")[0]
    return FIELD_TYPES.get(name, name)


def create(index: str, shape: Shape) -> None:
    settings = {"number_of_shards": SHARDS, "number_of_replicas": 0, "refresh_interval": -1}
    fields = {column.name: {"type": field_type(column)} for column in shape.columns}
    request("PUT", f"/{index}", {"settings": settings, "mappings": {"dynamic": "strict", "properties": fields}})


def delete(index: str) -> None:
    request("DELETE", f"/{index}?ignore_unavailable=true")


def refresh(index: str) -> None:
    request("POST", f"/{index}/_refresh")


def cpu_seconds() -> float:
    time.sleep(1)  # the server keeps this figure for a second
    nodes = json.loads(request("GET", "/_nodes/stats/process"))["nodes"].values()
    return float(sum(node["process"]["cpu"]["total_in_millis"] for node in nodes)) / 1000


def pages(index: str, query: Json) -> Iterator[bytes]:
    """Scrolls through an index without parsing the pages."""
    page = request("POST", f"/{index}/_search?scroll=5m", {"size": BATCH, "sort": ["_doc"], **query})
    while True:
        scroll_id = re.findall(rb'"_scroll_id":"([^"]+)"', page[:4096])[0].decode()
        if page.endswith(b'"hits":[]}}'):
            request("DELETE", "/_search/scroll", {"scroll_id": scroll_id})
            return
        yield page
        page = request("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": scroll_id})


def save(index: str, file: Path) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for page in pages(index, {}):
            lines.writelines(json.dumps(hit["_source"]) + "\n" for hit in json.loads(page)["hits"]["hits"])


def timed(work: Callable[[], object]) -> measure.Usage:
    return replace(measure.in_process(os.getpid(), work), peak_bytes=None)


def load_ceiling(index: str, bulk_file: Path) -> measure.Usage:
    """Sends bodies that are ready in memory."""
    with bulk_file.open("rb") as lines:
        bodies = list(iter(lambda: b"".join(islice(lines, 2 * BATCH)), b""))

    def send(body: bytes) -> None:
        if json.loads(request("POST", f"/{index}/_bulk?filter_path=errors", body))["errors"]:
            raise measure.ToolError("the server refused some documents")

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return timed(lambda: list(pool.map(send, bodies)))


def export_ceiling(index: str) -> measure.Usage:
    """Fetches the pages of each slice and throws them away."""

    def drain(number: int) -> int:
        return sum(1 for _ in pages(index, {"slice": {"id": number, "max": SHARDS}}))

    with ThreadPoolExecutor(SHARDS) as pool:
        return timed(lambda: list(pool.map(drain, range(SHARDS))))


def elasticdump(task: Task, dump_file: Path) -> measure.Usage:
    """Runs it unthrottled, and with the option that keeps 19-digit integers whole."""
    if task.case.target.format == "index":
        ends = [f"--input={dump_file}", f"--output={env.address('es')}/{task.target}", "--noRefresh"]
    else:
        Path(task.target).mkdir()
        ends = [f"--input={env.address('es')}/{task.source}", f"--output={task.target}/data.json", "--sourceOnly"]
    program = env.fetch("elasticdump") / "node_modules/.bin/elasticdump"
    unthrottled = [f"--concurrency={CONNECTIONS}", "--intervalCap=1000000", "--throttleInterval=0"]
    return measure.command([program, *ends, *unthrottled, f"--limit={BATCH}", "--support-big-int", "--quiet"])[0]

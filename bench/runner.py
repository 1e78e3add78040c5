"""Lays down a case's input, runs one tool on it, and has the output checked."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import assert_never

import duckdb

from bench import check, copies, data, duck, env, search, sluice, spark
from bench.measure import ToolError, Usage
from bench.model import Case, Task, Tool


@dataclass(frozen=True)
class Result:
    case: Case
    tool: Tool
    usage: Usage | None = None
    output_bytes: int | None = None
    fault: str = ""  # empty if the output holds the right records


class Runner(ExitStack):
    """On exit, removes what it made on the disk and the servers."""

    def __init__(self, binary: Path, repeats: int) -> None:
        super().__init__()
        self.binary = binary
        self.repeats = repeats
        self.placed: set[str] = set()
        env.CACHE.mkdir(parents=True, exist_ok=True)

    def run(self, case: Case, tools: list[Tool]) -> list[Result]:
        source, expected = self.place_source(case), check.expected(case)
        if case.target.format == "index":
            self.place_index(case)  # a cold server is half as fast
        best: dict[Tool, Usage] = {}
        results: dict[Tool, Result] = {}
        # The tools take turns, so that a slow spell of the machine falls on all of them.
        for rounds_left in reversed(range(self.repeats)):
            for tool in (tool for tool in tools if tool not in results):
                print(f"{case.name}: {tool}", file=sys.stderr)
                try:
                    usage, size, fault = self.run_once(case, tool, source, None if rounds_left else expected)
                except (ToolError, duckdb.Error, subprocess.CalledProcessError, FileNotFoundError) as error:
                    print(error, file=sys.stderr)
                    results[tool] = Result(case, tool, fault="FAILED")
                    continue
                best[tool] = min(best.get(tool, usage), usage, key=lambda usage: usage.wall)
                if not rounds_left:
                    results[tool] = Result(case, tool, best[tool], size, fault)
        return [results[tool] for tool in tools]

    def run_once(
        self, case: Case, tool: Tool, source: str, expected: check.Checksum | None
    ) -> tuple[Usage, int | None, str]:
        """With a checksum to expect, also returns the output's size and what is wrong with it."""
        with ExitStack() as cleanup:
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=env.CACHE)))
            task = Task(case, source, self.place_target(case, scratch, cleanup))
            os.sync()  # or this tool would wait for what the last one left unwritten
            usage = self.measure(task, tool, scratch)
            if expected is None or (tool == "ceiling" and case.source.format == "index"):
                return usage, None, ""
            (scratch / "check").mkdir()
            found, size = check.found(task, scratch / "check")
            return usage, size, "" if found == expected else f"DIFFER ({found.rows:,} of {expected.rows:,} rows)"

    def measure(self, task: Task, tool: Tool, scratch: Path) -> Usage:
        if "index" not in (task.case.source.format, task.case.target.format):
            return self.start(task, tool, scratch)
        if tool == "spark":
            spark.session()  # its start must not count as the server's time
        before = search.cpu_seconds()
        usage = self.start(task, tool, scratch)
        if task.case.target.format == "index":  # a load ends when its documents can be found
            usage = replace(usage, wall=usage.wall + search.timed(lambda: search.refresh(task.target)).wall)
        return replace(usage, server_cpu=search.cpu_seconds() - before)

    def start(self, task: Task, tool: Tool, scratch: Path) -> Usage:
        match tool:
            case "sluice":
                return sluice.run(task, self.binary, scratch)
            case "duckdb":
                return duck.run(task)
            case "spark":
                return spark.run(task)
            case "hadoop":
                return copies.hadoop(task)
            case "elasticdump":
                return search.elasticdump(task, data.dump_file(task.case.shape))
            case "ceiling" if task.case.source.format == "index":
                return search.export_ceiling(task.source)
            case "ceiling":
                return search.load_ceiling(task.target, data.bulk_file(task.case.shape))
        assert_never(tool)

    def place_source(self, case: Case) -> str:
        if case.source.format == "index":
            return self.place_index(case)
        local = data.repeated(case.shape, case.source, case.times)
        if not case.source.hdfs:
            return str(local)
        remote = f"/{env.RUN_NAME}-{case.shape.name}-{local.name}"
        if remote not in self.placed:
            self.placed.add(remote)
            self.callback(remove_from_hdfs, remote)
            env.hadoop_fs("-put", "-t", "32", local, remote)  # it pauses after each file
        return remote

    def place_index(self, case: Case) -> str:
        """Loads the shape's records and reads them once, which warms the server both ways."""
        index = f"{env.RUN_NAME}-{case.shape.name}"
        if index not in self.placed:
            self.placed.add(index)
            self.callback(search.delete, index)
            search.create(index, case.shape)
            search.load_ceiling(index, data.bulk_file(case.shape))
            search.refresh(index)
            search.export_ceiling(index)
        return index

    def place_target(self, case: Case, scratch: Path, cleanup: ExitStack) -> str:
        name = f"{env.RUN_NAME}-output"
        if case.target.format == "index":
            cleanup.callback(search.delete, name)
            search.create(name, case.shape)
            return name
        if case.target.hdfs:
            cleanup.callback(remove_from_hdfs, f"/{name}")
            return f"/{name}"
        return str(scratch / "output")


def remove_from_hdfs(directory: str) -> None:
    env.hadoop_fs("-rm", "-r", "-f", "-skipTrash", directory)

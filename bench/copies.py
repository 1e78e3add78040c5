"""Files that are copied unparsed: making them, summing them, and Hadoop's own shell as the peer."""

import hashlib
import random
from pathlib import Path

from bench import env, measure
from bench.model import Task
from bench.shapes import Shape

PIECE = 1 << 24
# The tests' launcher holds Java to its quick compiler, which Hadoop's own scripts do not.
FULL_COMPILER = "_JAVA_OPTIONS=-XX:TieredStopAtLevel=4"


def write(shape: Shape, directory: Path) -> None:
    noise = random.Random(0)
    for n in range(shape.files):
        with (directory / f"file-{n:06}").open("wb") as file:
            for start in range(0, shape.file_bytes, PIECE):
                file.write(noise.randbytes(min(PIECE, shape.file_bytes - start)))


def digest(directory: Path) -> tuple[int, int]:
    """The number of files, and a hash of their names and contents."""
    files, whole = env.data_files(directory), hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return len(files), int.from_bytes(whole.digest())


def hadoop(task: Task) -> measure.Usage:
    verb = "-put" if task.case.target.hdfs else "-get"
    shell: list[str | Path] = ["env", FULL_COMPILER, env.SERVERS, "fs"]
    return measure.command([*shell, verb, "-t", str(task.case.channels), task.source, task.target])[0]

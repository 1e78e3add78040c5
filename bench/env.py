"""The benchmark's surroundings: directories, servers and fetched tools."""

import os
import subprocess
from functools import cache
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent
SERVERS = ROOT / "test/servers/servers"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice-bench"
THREADS = 2

# Names what this process makes on servers that others may be using too.
RUN_NAME = f"bench-{os.getpid()}"


def address(setup: str) -> str:
    """The URL of the "hdfs" or "es" server, or "" if it is not running."""
    return os.environ.get(f"SLUICE_TEST_{setup.upper()}", "")


@cache
def fetch(name: str) -> Path:
    return Path(subprocess.check_output([SERVERS.with_name("fetch"), name], text=True).strip())


def hadoop_fs(*args: str | Path, stdout: IO[bytes] | int = subprocess.DEVNULL) -> None:
    subprocess.run([SERVERS, "fs", *args], check=True, stdout=stdout)


def data_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.name[0] not in "._" and path.suffix != ".ok")

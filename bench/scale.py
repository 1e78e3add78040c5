"""Measures plan, task and commit at two sizes, for many input files and for many tasks."""

import json
import sys
import tempfile
import time
from getpass import getuser
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from bench import env, measure

FILES_PER_DIRECTORY = 400
# Input files, and whether each is a task of its own, as a 256 MiB range of a large input is.
CASES = [(10_000, False), (100_000, False), (400, True), (4_000, True)]
DATANODE_CALLS = ("SendHeartbeat", "BlockReceivedAndDeleted", "BlockReport", "CacheReport")
JMX_CACHE_SECONDS = 10
BINARY = env.ROOT / "bin/sluice"


def web(path: str) -> bytes:
    """Asks the NameNode's web server, which the launcher puts 50 ports above its own."""
    address = urlsplit(env.address("hdfs"))
    with build_opener(ProxyHandler({})).open(f"http://{address.hostname}:{(address.port or 0) + 50}{path}") as reply:
        return bytes(reply.read())


def namenode_calls() -> int:
    """How many calls clients have made."""
    time.sleep(JMX_CACHE_SECONDS + 0.5)
    (counters,) = json.loads(web("/jmx?qry=Hadoop:service=NameNode,name=RpcDetailedActivityForPort*"))["beans"]
    return sum(n for name, n in counters.items() if name.endswith("NumOps") and not name.startswith(DATANODE_CALLS))


def directory(root: str, file_number: int) -> str:
    return f"{root}/in/{file_number // FILES_PER_DIRECTORY:04}"


def write_input(scratch: str) -> None:
    for n in range(max(files for files, _ in CASES)):
        file = Path(directory(scratch, n), f"orders-{n:06}.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{n},order {n}\n")


def job(store: str, root: str, out: str, files: int, task_each: bool) -> str:
    reader: dict[str, object] = {
        "defaultFS": store,
        "path": [directory(root, n) for n in range(0, files, FILES_PER_DIRECTORY)],
        "fileType": "csv",
        "column": [{"index": 0, "name": "id", "type": "bigint"}, {"index": 1, "name": "note", "type": "string"}],
    }
    if task_each:
        reader["splitSize"] = 1000
    writer = {"defaultFS": store, "path": out, "fileType": "parquet"}
    content = {
        "reader": {"name": "hdfsreader", "parameter": reader},
        "writer": {"name": "hdfswriter", "parameter": writer},
    }
    return json.dumps({"job": {"content": [content]}})


def run_case(scratch: Path, root: str, files: int, task_each: bool) -> None:
    """Prints a row for each step. The files are on the local disk if root is the scratch directory."""
    on_hdfs = root != str(scratch)
    store = env.address("hdfs") if on_hdfs else "file:///"
    work, job_file, report_file = f"{root}/work-{files}", Path(f"{scratch}/job.json"), Path(f"{scratch}/report.json")
    job_file.write_text(job(store, root, f"{root}/out-{files}", files, task_each))
    steps: dict[str, list[str | Path]] = {
        "plan": [job_file],
        "task": ["--share", "0/1", "--channel", "16"],
        "commit": ["--report", report_file],
    }
    calls = namenode_calls() if on_hdfs else 0
    for step, args in steps.items():
        usage, _ = measure.command([BINARY, step, "--work", store + work if on_hdfs else work, *args])
        before, calls = calls, namenode_calls() if on_hdfs else 0
        cells = [store[:4], f"{files:,}", step, f"{usage.wall:.2f}", f"{usage.cpu:.2f}"]
        cells += [f"{(usage.peak_bytes or 0) / 2**20:.0f}", f"{calls - before:,}" if on_hdfs else "", ""]
        plan = f"{work}/entry1.run.json"
        if step == "plan" and on_hdfs:
            status = json.loads(web(f"/webhdfs/v1{plan}?op=GETFILESTATUS&user.name={getuser()}"))
            cells[-1] = f"{status['FileStatus']['length']:,} bytes"
        elif step == "plan":
            cells[-1] = f"{Path(plan).stat().st_size:,} bytes"
        elif step == "commit":
            report = json.loads(report_file.read_text())
            if report["records"]["written"] != files:
                sys.exit(f"{files} files gave {report['records']}")
            cells[-1] = f"{report['tasks']['total']:,} tasks"
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    root = f"/{env.RUN_NAME}"
    with tempfile.TemporaryDirectory() as scratch:
        write_input(scratch)
        print("| Store | Files | Step | Wall, s | CPU, s | Peak, MiB | NameNode calls | Plan |")
        print("|---|---|---|---|---|---|---|---|", flush=True)
        for files, task_each in CASES:
            run_case(Path(scratch), scratch, files, task_each)
        env.hadoop_fs("-mkdir", root)
        env.hadoop_fs("-put", "-d", "-t", "64", f"{scratch}/in", root)
        for files, task_each in CASES:
            run_case(Path(scratch), root, files, task_each)
    env.hadoop_fs("-rm", "-r", "-skipTrash", root)


if __name__ == "__main__":
    main()

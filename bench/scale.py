"""Measures plan, task and commit on HDFS at two sizes, for many input files and for many tasks."""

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


def upload(scratch: Path, root: str) -> None:
    for n in range(max(files for files, _ in CASES)):
        file = Path(directory(str(scratch), n), f"orders-{n:06}.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{n},order {n}\n")
    env.hadoop_fs("-mkdir", root)
    env.hadoop_fs("-put", "-d", "-t", "64", scratch / "in", root)


def job(root: str, out: str, files: int, task_each: bool) -> str:
    reader: dict[str, object] = {
        "defaultFS": env.address("hdfs"),
        "path": [directory(root, n) for n in range(0, files, FILES_PER_DIRECTORY)],
        "fileType": "csv",
        "column": [{"index": 0, "name": "id", "type": "bigint"}, {"index": 1, "name": "note", "type": "string"}],
    }
    if task_each:
        reader["splitSize"] = 1000
    writer = {"defaultFS": env.address("hdfs"), "path": out, "fileType": "parquet"}
    content = {
        "reader": {"name": "hdfsreader", "parameter": reader},
        "writer": {"name": "hdfswriter", "parameter": writer},
    }
    return json.dumps({"job": {"content": [content]}})


def main() -> int:
    root = f"/{env.RUN_NAME}"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        job_file, report_file = scratch / "job.json", scratch / "report.json"
        upload(scratch, root)
        print("| Files | Tasks | Plan, KiB | Step | Wall, s | CPU, s | Peak, MiB | NameNode calls |")
        print("|---|---|---|---|---|---|---|---|", flush=True)
        calls = namenode_calls()
        for files, task_each in CASES:
            work = f"{root}/work-{files}"
            job_file.write_text(job(root, f"{root}/out-{files}", files, task_each))
            steps: dict[str, list[str | Path]] = {
                "plan": [job_file],
                "task": ["--share", "0/1", "--channel", "16"],
                "commit": ["--report", report_file],
            }
            rows, plan_bytes = [], 0
            for step, args in steps.items():
                usage, _ = measure.command([BINARY, step, "--work", env.address("hdfs") + work, *args])
                before, calls = calls, namenode_calls()
                peak = (usage.peak_bytes or 0) / 2**20
                rows.append(f"{step} | {usage.wall:.2f} | {usage.cpu:.2f} | {peak:.0f} | {calls - before:,}")
                if step == "plan":
                    summary = json.loads(
                        web(f"/webhdfs/v1{work}/entry1.run.json?op=GETFILESTATUS&user.name={getuser()}")
                    )
                    plan_bytes = summary["FileStatus"]["length"]
            report = json.loads(report_file.read_text())
            if report["records"]["written"] != files:
                sys.exit(f"{files} files gave {report['records']}")
            for row in rows:
                print(f"| {files:,} | {report['tasks']['total']:,} | {plan_bytes / 1024:,.0f} | {row} |", flush=True)
    env.hadoop_fs("-rm", "-r", "-skipTrash", root)
    return 0


if __name__ == "__main__":
    sys.exit(main())

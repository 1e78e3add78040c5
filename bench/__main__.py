"""Times sluice beside its peers, checks every output, and prints a Markdown table."""

import argparse
import os
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import get_args

from bench import env, report
from bench.cases import GROUPS
from bench.model import Case, Tool
from bench.runner import Result, Runner


def select(patterns: list[str]) -> list[Case]:
    """The cases that the patterns name, and their baselines, in the table's order."""
    table = [(group, case) for group, cases in GROUPS.items() for case in cases]
    names = set()
    for pattern in patterns:
        matches = [case for group, case in table if pattern == group or fnmatch(case.name, pattern)]
        if not matches:
            sys.exit(f"no case or group matches {pattern!r}; --list shows them")
        names |= {name for case in matches for name in (case.name, case.baseline)}
    return [case for _, case in table if case.name in names]


def start_servers(cases: list[Case]) -> None:
    """Runs this command again under the launcher, if it needs a server that is not running."""
    forms = [form for case in cases for form in (case.source, case.target)]
    needed = {"hdfs": any(form.hdfs for form in forms), "es": any(form.format == "index" for form in forms)}
    if missing := [setup for setup, used in needed.items() if used and not env.address(setup)]:
        os.environ.setdefault("SERVERS_HEAP", "2g")
        os.execv(env.SERVERS, [str(env.SERVERS), "with", *missing, "--", sys.executable, *sys.orig_argv[1:]])


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="groups, names or patterns (default: all)")
    parser.add_argument("--list", action="store_true", help="print the groups and their cases")
    parser.add_argument("--scale", type=float, default=1, help="data size; 1 is about 1 GB of CSV (default)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each tool; the fastest counts (default: 3)")
    parser.add_argument("--tool", action="append", choices=get_args(Tool), help="run only this one; repeatable")
    parser.add_argument("--binary", type=Path, default=env.ROOT / "bin/sluice", help="the sluice to time")
    args = parser.parse_args()
    if args.list:
        for group, members in GROUPS.items():
            print(f"{group}: {' '.join(case.name for case in members)}")
        return 0

    cases = [replace(case, shape=case.shape.scaled(args.scale)) for case in select(args.cases)]
    start_servers(cases)
    results: list[Result] = []
    print(report.HEADER, flush=True)
    with Runner(args.binary.resolve(), args.repeats) as runner:
        for case in cases:
            entrants: tuple[Tool, ...] = ("sluice", *case.peers)
            if tools := [tool for tool in entrants if not args.tool or tool in args.tool]:
                latest = runner.run(case, tools)
                results += latest
                print(*(report.row(result, results) for result in latest), sep="\n", flush=True)
    # A peer that alters records is marked in its row, and is nothing that a change here could mend.
    return int(any(result.usage is None or (result.fault and result.tool == "sluice") for result in results))


if __name__ == "__main__":
    sys.exit(main())

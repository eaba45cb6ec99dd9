"""Runs Upwell and its peers in turn on the same data, checks their answers and prints a report.

Use a Python that has Upwell and requirements-dev.txt. Exits with 1 if a workload fails or engines
disagree.

    .venv/bin/python bench/run.py
    .venv/bin/python bench/run.py --engines upwell --set memory_limit=1GB --set cache_bytes=256MB
    .venv/bin/python bench/run.py --workloads backfill backfill_function embed
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from data import Data
from engines import ENTRANTS
from measurement import Measurement, Results, compare_answers
from report import format_number, to_markdown
from runner import CACHE, Runner
from workloads import WORKLOADS


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option, names in (("--engines", list(ENTRANTS)), ("--workloads", list(WORKLOADS))):
        parser.add_argument(
            option, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
        )
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows of orders")
    parser.add_argument("--docs-rows", type=int, help="rows of docs; a twentieth of --rows")
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one of Upwell's settings",
    )
    parser.add_argument("--scratch", type=Path, default=CACHE, help="where databases are made")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every run's figures")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="save the report")
    parser.add_argument(
        "--reuse",
        type=Path,
        metavar="FILE",
        help="take whatever is not run now from an earlier --json file",
    )
    arguments = parser.parse_args()
    if arguments.docs_rows is None:
        arguments.docs_rows = arguments.rows // 20
    if arguments.rows < 1000 or arguments.docs_rows < 1:
        parser.error("--rows must be at least 1000, and --docs-rows at least 1")
    return arguments


def _read_earlier(file: Path, data: Data, workloads: list[str], engines: list[str]) -> Results:
    saved = json.loads(file.read_text())
    if (saved["orders_rows"], saved["docs_rows"]) != (data.orders_rows, data.docs_rows):
        sys.exit(f"{file} was measured with other numbers of rows.")
    return {
        workload: {
            engine: Measurement(**figures)
            for engine, figures in saved["results"].get(workload, {}).items()
            if engine not in engines
        }
        for workload in workloads
    }


def _measure(arguments: argparse.Namespace, data: Data, results: Results) -> list[str]:
    """Adds to `results`, and returns a message for each workload that failed."""
    failures = []
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for engine in arguments.engines:
        entrant = ENTRANTS[engine]
        with tempfile.TemporaryDirectory(dir=arguments.scratch.resolve()) as scratch:
            runner = Runner(entrant, data, dict(arguments.set), Path(scratch))
            for name in results:
                if not WORKLOADS[name].runs_on(entrant):
                    continue
                try:
                    results[name][engine] = measurement = runner.measure(WORKLOADS[name])
                except subprocess.CalledProcessError as error:
                    failures.append(f"{name} failed on {engine} with status {error.returncode}")
                    continue
                median, runs = format_number(measurement.repeated), len(measurement.milliseconds)
                print(f"{engine:16}{name:20}{median:>8} ms  runs: {runs}", file=sys.stderr)
    return failures


def main() -> int:
    arguments = _parse_arguments()
    data = Data(CACHE / "data", arguments.rows, arguments.docs_rows)
    results: Results = {name: {} for name in arguments.workloads}
    description = (
        f"{data.orders_rows:,} orders and {data.docs_rows:,} docs,"
        f" on {len(os.sched_getaffinity(0))} cores with a warm page cache."
    )
    if arguments.set:
        description += f"\nUpwell's settings: {', '.join(map('='.join, arguments.set))}."
    if arguments.reuse:
        results = _read_earlier(arguments.reuse, data, arguments.workloads, arguments.engines)
        description += f"\nAll but {', '.join(arguments.engines)} are from an earlier run."

    for table in {WORKLOADS[name].table or "orders" for name in results}:
        data.generate(table)
    faults = _measure(arguments, data, results)
    compared, differences = compare_answers(results)
    faults += differences
    description += (
        f"\nAnswers compared between engines: {compared}, of which {len(differences)} differ."
    )

    report = to_markdown(description, results) + "".join(f"\nFAULT: {f}\n" for f in faults)
    print(report, end="")
    if arguments.markdown:
        arguments.markdown.write_text(report)
    if arguments.json:
        saved = {
            "orders_rows": data.orders_rows,
            "docs_rows": data.docs_rows,
            "settings": dict(arguments.set),
            "results": results,
            "faults": faults,
        }
        arguments.json.write_text(json.dumps(saved, default=asdict, indent=1))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

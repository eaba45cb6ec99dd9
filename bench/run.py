"""Measures Upwell, checks its answers against other engines' and prints a report.

There are three parts: --workloads beside the peers, --checks of Upwell alone, and a --sweep of many
features at two sizes. Each option takes names, or none for all of its own. With none of the three,
all run; with --engines, the workloads alone.

Use a Python that has Upwell and requirements-dev.txt. Exits with 1 if anything fails or reaches its
time cap, or if engines disagree.

    .venv/bin/python bench/run.py --json all.json --markdown all.md --chart ratios.svg
    .venv/bin/python bench/run.py --engines upwell --reuse all.json --workloads tpch merge_uuid
    .venv/bin/python bench/run.py --engines upwell --set memory_limit=1GB --set cache_bytes=256MB
    .venv/bin/python bench/run.py --checks growth crossover_join --rows 1000000
    .venv/bin/python bench/run.py --sweep tables fetch --no-yardstick
    .venv/bin/python bench/run.py --engines --reuse all.json --chart ratios.svg
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import report
from chart import to_svg
from checks.catalog import CHECKS
from checks.figure import Figure, to_section
from comparisons import headlines
from data import FULL_ROWS, Data
from engines import ENTRANTS
from formatting import format_number
from measurement import Measurement, Results, compare_answers
from runner import CACHE, Runner, TaskError
from sweep import report as sweep_report
from sweep.cases import CASES, sweep
from workloads import WORKLOADS

PARTS = {"workloads": list(WORKLOADS), "checks": list(CHECKS), "sweep": list(CASES)}


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option, names in (PARTS | {"engines": list(ENTRANTS)}).items():
        parser.add_argument(
            f"--{option}", nargs="*", choices=names, metavar="NAME", help=", ".join(names)
        )
    parser.add_argument(
        "--no-yardstick", dest="yardstick", action="store_false", help="sweep without plain DuckDB"
    )
    parser.add_argument(
        "--rows", type=int, default=FULL_ROWS, help="rows of orders; all other sizes follow it"
    )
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
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios as SVG")
    parser.add_argument(
        "--reuse",
        type=Path,
        metavar="FILE",
        help="take the engines that are not run now from an earlier --json file;"
        " a new --json file keeps its other workloads too",
    )
    arguments = parser.parse_args()
    chosen = [part for part in PARTS if getattr(arguments, part) is not None]
    if arguments.engines is None:
        arguments.engines = list(ENTRANTS)
    elif not chosen:
        chosen = ["workloads"]
    for part, names in PARTS.items():
        is_run = part in chosen or not chosen
        setattr(arguments, part, (getattr(arguments, part) or names) if is_run else [])
    if arguments.docs_rows is None:
        arguments.docs_rows = arguments.rows // 20
    if arguments.rows < 1000 or arguments.docs_rows < 1:
        parser.error("--rows must be at least 1000, and --docs-rows at least 1")
    return arguments


def _read_earlier(file: Path, data: Data) -> Results:
    saved = json.loads(file.read_text())
    if (saved["orders_rows"], saved["docs_rows"]) != (data.orders_rows, data.docs_rows):
        sys.exit(f"{file} was measured with other numbers of rows.")
    return {
        workload: {engine: Measurement(**figures) for engine, figures in row.items()}
        for workload, row in saved["results"].items()
    }


@contextmanager
def _runner(arguments: argparse.Namespace, data: Data, engine: str) -> Iterator[Runner]:
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.scratch.resolve()) as scratch:
        yield Runner(ENTRANTS[engine], data, dict(arguments.set), Path(scratch))


def _measure(runners: dict[str, Runner], name: str, faults: list[str]) -> dict[str, Measurement]:
    row = {}
    for engine, runner in runners.items():
        if not WORKLOADS[name].runs_on(ENTRANTS[engine]):
            continue
        try:
            row[engine] = measurement = runner.measure(WORKLOADS[name])
        except TaskError as error:
            faults.append(f"{name} on {engine} {error}")
            continue
        median, runs = format_number(measurement.repeated), len(measurement.milliseconds)
        print(f"{engine:16}{name:20}{median:>8} ms  runs: {runs}", file=sys.stderr)
    return row


def _check(runner: Runner, name: str, faults: list[str]) -> list[Figure]:
    figures = []
    try:
        for figure in CHECKS[name].figures(runner):
            figures.append(figure)
            value = format_number(figure.value) + figure.unit
            print(f"{name:18}{figure.title}: {value}", file=sys.stderr)
    except TaskError as error:
        faults.append(f"{name} {error}")
    return figures


def _describe(arguments: argparse.Namespace, data: Data) -> str:
    description = (
        f"{data.orders_rows:,} orders, {data.docs_rows:,} docs and TPC-H at scale {data.scale:g},"
        f" on {len(os.sched_getaffinity(0))} cores with a warm page cache."
    )
    if arguments.set:
        description += f"\nUpwell's settings: {', '.join(map('='.join, arguments.set))}."
    if arguments.reuse:
        engines = ", ".join(arguments.engines) or "none"
        description += f"\nEngines run now: {engines}. The others are from an earlier run."
    return description


def main() -> int:
    arguments = _parse_arguments()
    data = Data(CACHE / "data", arguments.rows, arguments.docs_rows)
    earlier = _read_earlier(arguments.reuse, data) if arguments.reuse else {}
    results: Results = {
        name: {e: m for e, m in earlier.get(name, {}).items() if e not in arguments.engines}
        for name in arguments.workloads
    }

    faults: list[str] = []
    # The machine's speed drifts, so the engines do each workload one after another. Taking one
    # table at a time lets all their copies of it stay in the page cache.
    for table in dict.fromkeys(WORKLOADS[name].table for name in results):
        with ExitStack() as opened:
            runners = {
                e: opened.enter_context(_runner(arguments, data, e)) for e in arguments.engines
            }
            for name, row in results.items():
                if WORKLOADS[name].table == table:
                    row.update(_measure(runners, name, faults))
    with _runner(arguments, data, "upwell") as runner:
        checked = {name: _check(runner, name, faults) for name in arguments.checks}
        swept = [sweep(runner, CASES[n], arguments.yardstick, faults) for n in arguments.sweep]

    description = _describe(arguments, data)
    if results:
        compared, differences = compare_answers(results)
        faults += differences
        description += (
            f"\nAnswers compared between engines: {compared}, of which {len(differences)} differ."
        )
    sections = [
        description,
        *report.to_sections(results),
        *(to_section(CHECKS[name].title, figures) for name, figures in checked.items()),
        *sweep_report.to_sections(swept),
        *(f"FAULT: {fault}" for fault in faults),
    ]
    markdown = "\n\n".join(sections) + "\n"
    print(markdown, end="")
    if arguments.markdown:
        arguments.markdown.write_text(markdown)
    if arguments.json:
        saved = {
            "orders_rows": data.orders_rows,
            "docs_rows": data.docs_rows,
            "settings": dict(arguments.set),
            "results": earlier | results,
            "checks": checked,
            "sweep": swept,
            "faults": faults,
        }
        arguments.json.write_text(json.dumps(saved, default=asdict, indent=1))
    if arguments.chart:
        arguments.chart.write_text(to_svg([c for c in headlines(results) if c.target]))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

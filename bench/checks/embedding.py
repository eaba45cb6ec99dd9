"""A refresh by the model of examples/embeddings.py, against a bare loop over the same batches."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from data import Data
from formatting import format_number

import upwell
from checks.figure import Figure

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
from embeddings import BATCH_ROWS, embed, paragraphs, read_docs

# The machine's speed drifts by more than the target allows, so the two take turns.
PAIRS = 8


def _make_texts(rows: int) -> pa.Table:
    summaries = [paragraphs(body)[0] for body in read_docs().values()]
    # Numbered, so that no two are the same.
    bodies = [f"{number}. {summaries[number % len(summaries)]}" for number in range(rows)]
    return pa.table({"id": np.arange(rows), "body": bodies})


def _by_refresh(db: upwell.Connection, column: str) -> None:
    manual = "WITH (auto_refresh_enabled = false)"
    db.sql(f"ALTER TABLE texts ADD COLUMN {column} AS embed(body) {manual}")
    db.sql(f"REFRESH COLUMN {column} ON texts")


def _milliseconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def embedding(settings: dict[str, str], data: Data) -> Iterator[Figure]:
    texts = _make_texts(max(data.orders_rows // 5000, 1))
    model = embed()
    vectors: list[pa.Array] = []

    def by_loop() -> None:
        vectors[:] = [model(batch["body"]) for batch in texts.to_batches(BATCH_ROWS)]

    pairs = []
    with upwell.connect("database", settings=settings) as db:
        db.create_function(embed)
        db.create_table("texts", texts)
        for number in range(PAIRS + 1):
            turns = {"loop": by_loop, "refresh": partial(_by_refresh, db, f"vector{number}")}
            pairs.append(
                {n: _milliseconds(turns[n]) for n in sorted(turns, reverse=number % 2 > 0)}
            )
        stored = db.sql(f"SELECT vector{PAIRS} FROM texts ORDER BY id").fetchall()
    expected = pa.chunked_array(vectors).to_pylist()
    np.testing.assert_allclose([vector for (vector,) in stored], expected, atol=1e-5)

    del pairs[0]  # It loads the model in a worker.
    ratios = [pair["refresh"] / pair["loop"] for pair in pairs]
    loop = format_number(statistics.median(pair["loop"] for pair in pairs))
    detail = (
        f"{PAIRS} pairs, from {min(ratios):.3f}x to {max(ratios):.3f}x; the loop takes {loop} ms"
    )
    yield Figure(f"Embed {len(texts):,} texts", statistics.median(ratios), "x", 1.05, detail)

"""The model and texts of examples/embeddings.py. It fixes the batch size, and uses one worker."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from embeddings import BATCH_ROWS, embed, paragraphs, read_docs

__all__ = ["BATCH_ROWS", "embed", "make_texts"]


def make_texts(rows: int) -> pa.Table:
    summaries = [paragraphs(body)[0] for body in read_docs().values()]
    # Numbered, so that no two are the same.
    bodies = [f"{number}. {summaries[number % len(summaries)]}" for number in range(rows)]
    return pa.table({"id": np.arange(rows), "body": bodies})

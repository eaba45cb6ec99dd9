"""Search Python's own documentation by meaning, edit it, and embed only what changed.

Needs numpy, onnxruntime, tokenizers and huggingface_hub. The first run downloads the model (90 MB).
"""

import importlib
import inspect
import tempfile

import numpy as np
import onnxruntime
import pyarrow as pa
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import upwell

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH_ROWS = 32
MODULES = ["base64", "glob", "heapq", "math", "os", "random", "shutil", "statistics", "textwrap"]

# The subquery embeds the question once, and not once for each row.
SEARCH = """
    SELECT name, round(array_cosine_distance(embedding, (SELECT embed(?)))::DOUBLE, 2) AS distance,
           summary
    FROM docs ORDER BY distance, name LIMIT 3
"""
PENDING = "SELECT name FROM docs WHERE cell_state(embedding) = 'pending' ORDER BY name"
EDITS = {
    "math.hypot": "How far away something is, as the crow flies.",
    "random.choice": "Draw the winning ticket of a raffle.",
    "shutil.which": "Find out where a program is installed.",
}


# One worker, since ONNX Runtime uses every core by itself.
@upwell.function(batched=True, returns="FLOAT[384]", batch_size=BATCH_ROWS, workers=1)
class embed:
    """A worker makes one instance, and so loads the model once."""

    def __init__(self) -> None:
        tokenizer = Tokenizer.from_pretrained(MODEL)
        tokenizer.padding = Padding()  # To the longest text of a batch.
        self.tokenizer = tokenizer.compile()
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def __call__(self, texts: pa.Array) -> pa.Array:
        encodings = self.tokenizer.encode_batch(texts.fill_null("").to_pylist())
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = self.model.run(None, inputs)
        # A text's vector is the mean of its tokens' vectors, scaled to length 1.
        vectors = tokens.sum(axis=1, where=mask[:, :, np.newaxis] == 1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return pa.FixedSizeListArray.from_arrays(vectors.ravel(), 384, mask=texts.is_null())


def read_docs() -> pa.Table:
    """The first paragraph of each public function's docstring."""
    rows = []
    for module in map(importlib.import_module, MODULES):
        for name, function in inspect.getmembers(module, inspect.isroutine):
            if not name.startswith("_") and (doc := inspect.getdoc(function)):
                summary = " ".join(doc.split("\n\n")[0].split())
                rows.append({"name": f"{module.__name__}.{name}", "summary": summary, "views": 0})
    return pa.Table.from_pylist(rows)


def heading(text: str) -> None:
    print(f"\n== {text}")


def refresh(db: upwell.Connection) -> None:
    (job,) = db.sql("REFRESH COLUMN embedding ON docs").to_arrow().to_pylist()
    print(f"Rows embedded: {job['rows_done']}")


def search(db: upwell.Connection, question: str) -> None:
    print(f"\nSearch: {question}\n{db.sql(SEARCH, [question])}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, upwell.connect(folder) as db:
        docs = read_docs()
        heading(f"A table of {docs.num_rows} docstrings, and a column that a model computes")
        db.create_table("docs", docs)
        db.create_function(embed)
        # Refreshed by hand, so that we can see what each refresh does.
        db.sql(
            "ALTER TABLE docs ADD COLUMN embedding AS embed(summary)"
            " WITH (auto_refresh_enabled = false)"
        )
        refresh(db)
        search(db, "erase a folder and everything in it")
        search(db, "who won the lottery?")

        heading("Changing another column, or writing the same text again, costs nothing")
        db.sql("UPDATE docs SET views = views + 1, summary = trim(summary)")
        refresh(db)

        heading("Editing a few texts embeds just those")
        for name, summary in EDITS.items():
            db.sql("UPDATE docs SET summary = ? WHERE name = ?", [summary, name])
        print("Pending:", ", ".join(name for (name,) in db.sql(PENDING).fetchall()))
        refresh(db)
        search(db, "who won the lottery?")


if __name__ == "__main__":
    main()

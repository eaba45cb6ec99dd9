"""Keep a chunked corpus embedded through a nightly MERGE, and pay only for the changed chunks.

The corpus is Python's own docstrings. Needs numpy, onnxruntime, tokenizers and huggingface_hub.
The first run downloads the model (90 MB).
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

# Splitting is a column, so that a bad document fails alone. Embedding is in the view, so that
# an edited document keeps the vectors of its other chunks.
SCHEMA = """
    CREATE TABLE IF NOT EXISTS docs (name VARCHAR NOT NULL, body BLOB);
    ALTER TABLE docs ADD COLUMN IF NOT EXISTS pieces AS paragraphs(body)
        WITH (auto_refresh_enabled = false);
    CREATE MATERIALIZED VIEW IF NOT EXISTS chunks WITH (refresh_mode = 'incremental') AS
        SELECT name, piece, embed(piece) AS embedding
        FROM (SELECT name, unnest(pieces) AS piece FROM docs WHERE cell_state(pieces) = 'fresh')
"""
MERGE = """
    MERGE INTO docs USING crawl USING (name)
    WHEN MATCHED AND docs.body IS DISTINCT FROM crawl.body THEN UPDATE SET body = crawl.body
    WHEN NOT MATCHED THEN INSERT BY NAME
    WHEN NOT MATCHED BY SOURCE THEN DELETE
"""
NEW_CHUNKS = "SELECT count(*) FROM changes('chunks', ?) WHERE _change = 'insert'"
BAD_DOCS = """
    SELECT name, split_part(message, chr(10), -1) FROM docs JOIN upwell.errors ON row_id = _row_id
    WHERE table_name = 'home.main.docs' ORDER BY name
"""
# The subquery embeds the question once, and not once for each row.
SEARCH = """
    SELECT name, round(array_cosine_distance(embedding, (SELECT embed(?)))::DOUBLE, 2) AS distance,
           piece
    FROM chunks ORDER BY distance, name LIMIT 3
"""
ADDITIONS = {
    "math.hypot": b"How far away something is, as the crow flies.",
    "random.choice": b"Draw the winning ticket of a raffle.",
    "shutil.which": b"Find out where a program is installed.",
}


@upwell.function
def paragraphs(body: bytes) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in body.decode().split("\n\n")]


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


def read_docs() -> dict[str, bytes]:
    """Each public function's docstring, less its long later paragraphs, which keeps this quick."""
    docs = {}
    for module in map(importlib.import_module, MODULES):
        for name, function in inspect.getmembers(module, inspect.isroutine):
            if not name.startswith("_") and (doc := inspect.getdoc(function)):
                summary, *others = doc.split("\n\n")
                kept = [summary, *(other for other in others if len(other) < 80)]
                docs[f"{module.__name__}.{name}"] = "\n\n".join(kept).encode()
    return docs


def nightly(db: upwell.Connection, crawl: dict[str, bytes]) -> None:
    """Every step is safe to repeat, so the first night is like any other."""
    db.create_function(paragraphs)
    db.create_function(embed)
    db.sql(SCHEMA)
    chunks = db.open_materialized_view("chunks")
    last_night = chunks.version

    db.register("crawl", {"name": list(crawl), "body": list(crawl.values())})
    print(f"Documents changed: {db.sql(MERGE).rowcount} of {len(crawl)}")
    chunks.refresh(cascade=True)
    [(new_chunks,)] = db.sql(NEW_CHUNKS, [last_night])
    print(f"New chunks: {new_chunks} of {chunks.count_rows()}")
    for name, error in db.sql(BAD_DOCS):
        print(f"Left out {name}: {error}")


def search(db: upwell.Connection, question: str) -> None:
    print(f"\nSearch: {question}\n{db.sql(SEARCH, [question])}")


def main() -> None:
    crawl = read_docs() | {"photo.jpg": b"\xff\xd8\xff", "menu.txt": b"Caf\xe9 au lait"}
    with tempfile.TemporaryDirectory() as folder:
        print("== The first night, with two documents that are not UTF-8")
        with upwell.connect(folder) as db:
            nightly(db, crawl)
            search(db, "erase a folder and everything in it")
            search(db, "who won the lottery?")

        print("\n== After a restart: three documents gain a paragraph, one is mended, one is gone")
        for name, paragraph in ADDITIONS.items():
            crawl[name] += b"\n\n" + paragraph
        crawl["menu.txt"] = "Café au lait".encode()
        del crawl["glob.escape"]
        with upwell.connect(folder) as db:
            nightly(db, crawl)
            search(db, "who won the lottery?")


if __name__ == "__main__":
    main()

"""Runs each program of examples/ as a user would."""

import re
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

import upwell

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, folder):
    finished = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert finished.returncode == 0, finished.stderr
    # A first run of this one reports the model's download there.
    assert finished.stderr == "" or name == "embeddings.py"
    return finished.stdout


def lines(pattern, output):
    return re.findall(f"^{pattern}$", output, re.MULTILINE)


def test_the_demo_shows_cells_going_pending_and_coming_back_unasked(tmp_path):
    output = run("demo.py", tmp_path)
    assert lines(r"(fresh|pending) +(\d+)", output) == [
        ("fresh", "1980000"),
        ("pending", "20000"),
        ("fresh", "2000000"),
    ]
    assert "REFRESH" not in re.sub(r"Notice: .*", "", output)
    automatic = lines(r"\d+ +(\w+) .* auto +succeeded.*", output)
    assert {"column_refresh", "view_refresh"} <= set(automatic)
    assert output.endswith("The view equals its query, computed from scratch.\n")


def test_the_corpus_is_searched_by_meaning_and_follows_the_second_crawl(tmp_path):
    output = run("embeddings.py", tmp_path)
    (changed, documents), (changed_later, _) = lines(r"Documents changed: (\d+) of (\d+)", output)
    (new, chunks), (new_later, _) = lines(r"New chunks: (\d+) of (\d+)", output)
    assert (changed, new, changed_later, new_later) == (documents, chunks, "5", "4")
    assert int(chunks) > int(documents) > 200
    bad = lines(r"Left out (\S+): UnicodeDecodeError: .*", output)
    assert bad == ["menu.txt", "photo.jpg", "photo.jpg"]

    folder, lottery_before, lottery_after = (
        [(name, float(distance)) for name, distance in lines(r"(\w+\.\w+) +(\d\.\d+) .*", hits)]
        for hits in output.split("\nSearch: ")[1:]
    )
    assert {"os.rmdir", "shutil.rmtree"} <= dict(folder).keys()
    # No docstring speaks of a lottery until one is edited to speak of a raffle.
    assert min(distance for _, distance in lottery_before) > 0.7
    assert [name for name, distance in lottery_after if distance < 0.6] == ["random.choice"]


def test_the_model_sees_each_chunk_once_and_its_vector_lands_in_that_row(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "embeddings.py"))
    embed, nightly, log = example["embed"], example["nightly"], tmp_path / "texts.log"

    @upwell.function(batched=True, returns="FLOAT[384]", batch_size=16, workers=1, name="embed")
    class logged:
        def __init__(self):
            self.embed = embed()

        def __call__(self, texts):
            with log.open("a") as file:
                file.writelines(f"{text}\n" for text in texts.to_pylist())
            return self.embed(texts)

    nightly.__globals__["embed"] = logged
    crawl = dict(list(example["read_docs"]().items())[:30])
    texts = [text for body in crawl.values() for text in example["paragraphs"](body)]
    for night in crawl, crawl | {name: crawl[name] + b"\n\nEdit" for name in list(crawl)[:2]}:
        with upwell.connect(tmp_path / "db") as db:
            nightly(db, night)
            rows = db.sql("SELECT piece, embedding FROM chunks").fetchall()
    assert sorted(log.read_text().splitlines()) == sorted([*texts, "Edit", "Edit"])
    assert sorted(piece for piece, _ in rows) == sorted([*texts, "Edit", "Edit"])

    # One at a time, so with no padding, which must not change a vector.
    model = embed()
    for piece, vector in rows:
        np.testing.assert_allclose(vector, model(pa.array([piece]))[0].as_py(), atol=1e-5)
    assert model(pa.array(["text", None])).is_null().to_pylist() == [False, True]


def test_psql_sees_the_mirrored_orders_after_each_merge(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "orders_mirror.py"))
    orders, best = {}, []
    for number in range(example["ROUNDS"] + 1):
        orders |= {order["id"]: order for order in example["read_feed"](number)}
        spending = Counter()
        for order in orders.values():
            spending[order["customer"]] += order["cents"] * (order["status"] == "paid")
        best += sorted(spending.items(), key=lambda item: (-item[1], item[0]))[:3]
    kept = [order for order in orders.values() if order["status"] != "deleted"]
    channels = Counter(order.get("channel", "web") for order in kept)

    output = run("orders_mirror.py", tmp_path)
    assert [tuple(map(int, row)) for row in lines(r" +(\d+) \| +(\d+)", output)] == best[3:]
    assert {name: int(n) for name, n in lines(r" (app|web) +\| +(\d+)", output)} == channels
    refreshes = lines(r" home.main.paid +\| (full|incremental) +\| +(\d+) .*", output)
    assert refreshes == [("incremental", "4")]


def test_the_training_set_is_tagged_fresh_and_its_labels_are_restored(tmp_path):
    assert lines(r"\w.*: (\d+)", run("training_set.py", tmp_path)) == [
        "20050",  # Corrected
        "0",
        "20050",  # Restored
        "200000",  # Every tagged row has the weight of its label.
    ]

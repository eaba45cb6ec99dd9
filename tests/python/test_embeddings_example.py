import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import upwell

EXAMPLE = Path(__file__).parents[2] / "examples" / "embeddings.py"
HIT = re.compile(r"^(\w+\.\w+) +(\d\.\d+)", re.MULTILINE)


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


def test_the_example_finds_texts_by_meaning_and_embeds_only_the_edited_ones_again(tmp_path):
    # The first run downloads the model, and reports that on stderr.
    finished = subprocess.run(
        [sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert finished.returncode == 0, finished.stderr
    output = finished.stdout
    rows = int(re.search(r"A table of (\d+) docstrings", output)[1])
    assert rows > 200
    assert re.findall(r"^Rows embedded: (\d+)$", output, re.MULTILINE) == [str(rows), "0", "3"]
    assert "\nPending: math.hypot, random.choice, shutil.which\n" in output

    folder, lottery_before, lottery_after = (
        {name: float(distance) for name, distance in HIT.findall(results)}
        for results in output.split("\nSearch: ")[1:]
    )
    assert {"os.rmdir", "shutil.rmtree"} <= set(folder)
    # No docstring speaks of a lottery until one is edited to speak of a raffle.
    assert min(lottery_before.values()) > 0.7
    assert [name for name, distance in lottery_after.items() if distance < 0.6] == ["random.choice"]


def test_the_model_sees_each_text_once_and_its_vector_lands_in_that_row(db, example, tmp_path):
    embed, log = example["embed"], tmp_path / "texts.log"

    @upwell.function(batched=True, returns="FLOAT[384]", batch_size=16, workers=1)
    class logged:
        def __init__(self):
            self.embed = embed()

        def __call__(self, texts):
            with log.open("a") as file:
                file.writelines(f"{text}\n" for text in texts.to_pylist())
            return self.embed(texts)

    texts = example["read_docs"]()["summary"].to_pylist()[:50]
    db.create_table("t", pa.table({"id": range(50), "body": texts}))
    db.create_function(logged)
    db.sql("ALTER TABLE t ADD COLUMN v AS logged(body) WITH (auto_refresh_enabled = false)")
    db.sql("REFRESH COLUMN v ON t")
    db.sql("UPDATE t SET body = 'Edit ' || id WHERE id IN (7, 40)")
    db.sql("REFRESH COLUMN v ON t")
    assert sorted(log.read_text().splitlines()) == sorted([*texts, "Edit 7", "Edit 40"])

    # One at a time, so with no padding, which must not change a vector.
    model = embed()
    for body, vector in db.sql("SELECT body, v FROM t").fetchall():
        np.testing.assert_allclose(vector, model(pa.array([body]))[0].as_py(), atol=1e-5)
    assert model(pa.array(["text", None])).is_null().to_pylist() == [False, True]

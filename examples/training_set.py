"""Add features to a training table while its labels are corrected, tag it, and undo a mistake.

Needs Polars.
"""

import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import upwell

ROWS = 200_000

CREATE = f"""
    CREATE TABLE train AS
    SELECT i AS id, i % 500 + 1 AS visits, i % 37 AS purchases, (i % 10 = 0)::INTEGER AS label
    FROM range({ROWS}) r(i)
"""
FEATURES = {
    "rate": "purchases / visits",
    "is_keen": "rate > 0.1",
    "weight": "(1 + 8 * label) * if(is_keen, 2, 1)",
}
LAST_UPDATE = """
    SELECT max(version) FROM upwell.versions
    WHERE table_name = 'home.main.train' AND operation = 'update'
"""


def correct_labels(db: upwell.Connection) -> None:
    with db.cursor() as cursor:
        train = cursor.open_table("train")
        for start in range(1, 1000, 100):
            corrections = [{"id": i, "label": 1} for i in range(start, start + 5)]
            while True:
                with contextlib.suppress(upwell.ConflictError):  # A new column got in first.
                    train.upsert(corrections, on="id")
                    break
            time.sleep(0.05)


def tag_when_fresh(db: upwell.Connection, train: upwell.Table, tag: str) -> None:
    """A label may change just after the wait, so check and tag in one snapshot."""
    while True:
        db.wait_until_fresh("train", timeout=60)
        with db.transaction():
            if train.count_rows("cell_state(weight) = 'pending'") == 0:
                db.sql("ALTER TABLE train CREATE TAG ?", [tag])
                return


def main() -> None:
    settings = {"column_refresh.enabled": True}
    with tempfile.TemporaryDirectory() as folder, upwell.connect(folder, settings=settings) as db:
        db.sql(CREATE)
        train = db.open_table("train")
        with ThreadPoolExecutor() as pool:
            correcting = pool.submit(correct_labels, db)
            train.add_columns(FEATURES)
            tag_when_fresh(db, train, "run-1")
            correcting.result()
        print("Positive labels once corrected:", train.count_rows("label = 1"))

        db.sql("UPDATE train SET label = 0")  # The WHERE is missing.
        print("After the mistake:", train.count_rows("label = 1"))
        [(mistake,)] = db.sql(LAST_UPDATE)
        db.sql("RESTORE TABLE train TO VERSION ?", [mistake - 1])
        print("After RESTORE:", train.count_rows("label = 1"))

        frame = db.sql("FROM train AT (VERSION => 'run-1')").to_polars()
        print(frame)
        is_keen = frame["purchases"] / frame["visits"] > 0.1
        weights = (1 + 8 * frame["label"]) * (1 + is_keen.cast(int))
        print("Tagged rows whose weight fits their label:", (frame["weight"] == weights).sum())


if __name__ == "__main__":
    main()

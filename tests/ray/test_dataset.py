"""Tables as Ray Datasets."""

import gc

import pyarrow as pa
import pytest
from function_probes import column, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice", "ignore::DeprecationWarning")


def collect(ray, dataset):
    return pa.concat_tables(ray.get(dataset.to_arrow_refs()))


def test_a_dataset_reads_one_version_in_parts_whatever_happens_to_the_table(db, ray):
    db.sql("SET TimeZone = 'Asia/Tokyo'")
    db.sql("""
        CREATE TABLE t AS SELECT i::INTEGER AS id, 'row ' || i AS body, [i, 1]::FLOAT[2] AS pair,
            to_timestamp(i) AS seen_at, {'a': i} AS record FROM range(200000) r(i);
        ALTER TABLE t ADD COLUMN twice AS id * 2;
        REFRESH COLUMN twice ON t WHERE id < 150000;
        ALTER TABLE t ADD COLUMN later INTEGER DEFAULT 5;
        ALTER TABLE t ALTER COLUMN later TYPE BIGINT;
        UPDATE t SET body = 'edited' WHERE id % 1000 = 1;
        DELETE FROM t WHERE id % 7 = 0;
    """)
    t = db.open_table("t")
    with pytest.warns(upwell.Notice, match="twice"):
        expected = t.to_arrow()
    with pytest.warns(upwell.Notice, match="twice"):
        dataset = t.to_ray()
    db.sql("UPDATE t SET body = 'gone'; OPTIMIZE TABLE t ORDER BY id DESC")
    db.sql("VACUUM t RETAIN 0 SECONDS")

    assert dataset.count() == expected.num_rows
    read = dataset.materialize()
    assert read.num_blocks() == 4
    assert collect(ray, read).sort_by("id").equals(expected.sort_by("id"))

    def is_released():
        gc.collect()
        db.sql("VACUUM t RETAIN 0 SECONDS")
        return column(db, "SELECT count(*) FROM upwell.versions") == [1]

    del dataset, read
    wait_until(is_released)


def test_some_columns_a_view_an_empty_table_and_refusals(db, ray):
    t = db.create_table("t", {"a": [1, 2, 2], 'Odd "name"': ["x", "y", "z"]})
    assert t.to_ray(['odd "NAME"']).take_all() == [{'Odd "name"': text} for text in "xyz"]
    view = db.create_materialized_view("v", "SELECT a, count(*) AS n FROM t GROUP BY a")
    assert collect(ray, view.to_ray()).equals(view.to_arrow())

    for columns, error in [(["b"], '"b"'), (["a", "A"], "more than once")]:
        with pytest.raises(upwell.InvalidStatementError, match=error):
            t.to_ray(columns)
    with pytest.raises(ValueError, match="list"):
        t.to_ray("a")
    with db.transaction():
        t.delete("true")
        with pytest.raises(upwell.InvalidStatementError, match="committed"):
            t.to_ray()
    empty = t.to_ray()
    assert (empty.take_all(), empty.schema().names) == ([], t.schema.names)

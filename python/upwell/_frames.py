"""Gives a result the column types that data frame libraries can compute with."""

import contextlib
from collections.abc import Sequence

import pyarrow as pa

# What SQL takes a month for when it compares intervals.
_DAYS_PER_MONTH = 30
_MICROS_PER_DAY = 86_400_000_000


def for_data_frame(table: pa.Table, sql_types: Sequence[str]) -> pa.Table:
    """Turn HUGEINT into int64 where every value fits, and INTERVAL into a duration."""
    columns = table.columns
    for position, sql_type in enumerate(sql_types):
        column = columns[position]
        if sql_type in ("HUGEINT", "UHUGEINT"):
            with contextlib.suppress(pa.ArrowInvalid):
                columns[position] = column.cast(pa.int64())
        elif sql_type == "INTERVAL":
            columns[position] = pa.chunked_array(map(_to_durations, column.chunks), "duration[us]")
    return pa.table(columns, names=table.column_names)


def _to_durations(intervals: pa.Array) -> pa.Array:
    # Slow to import, and seldom needed.
    import pyarrow.compute as pc

    # Arrow has no kernel that reads an interval: int32 months, int32 days, int64 nanoseconds.
    def part(word_type: pa.DataType, index: int) -> pa.Array:
        words_each = intervals.type.byte_width // word_type.byte_width
        words = pa.Array.from_buffers(
            word_type,
            len(intervals) * words_each,
            [None, intervals.buffers()[1]],
            offset=intervals.offset * words_each,
        )
        rows = pa.FixedSizeListArray.from_arrays(words, words_each, mask=intervals.is_null())
        return pc.list_element(rows, index).cast(pa.int64())

    days = pc.add(pc.multiply(part(pa.int32(), 0), _DAYS_PER_MONTH), part(pa.int32(), 1))
    micros = pc.divide(part(pa.int64(), 1), 1000)
    return pc.add_checked(pc.multiply_checked(days, _MICROS_PER_DAY), micros).cast("duration[us]")

"""The process that runs one function for the engine. docs/functions.md gives the protocol."""

from __future__ import annotations

import contextlib
import io
import pickle
import sys
from typing import Any

import pyarrow as pa

from ._calls import Caller, Outcome, format_traceback
from ._channel import Channel, EngineGoneError, Mailbox, join_engine

# Threads only cost time where nothing is compressed.
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False, allow_64bit=True)


class _Pieces(list[Any]):
    """A file that keeps the buffers written to it, and copies none."""

    closed = False
    write = list.append


def _load(code: pa.Buffer, result_type: pa.DataType) -> Caller:
    stream = io.BytesIO(code)
    stored_by = stream.readline().decode().strip()
    if stored_by != sys.implementation.cache_tag:
        raise RuntimeError(
            f"The function was stored by {stored_by}, but {sys.executable} is "
            f"{sys.implementation.cache_tag}. Run it with that Python, or create it again."
        )
    return Caller(pickle.load(stream), result_type)


def _decode(call: pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(call, options=_READ_OPTIONS).read_next_batch()


def _encode(outcome: Outcome, result_field: pa.Field) -> _Pieces:
    fields, columns = [result_field], [outcome.values]
    if outcome.failures:
        tracebacks = map(outcome.failures.get, range(len(outcome.values)))
        fields.append(pa.field("traceback", pa.large_string()))
        columns.append(pa.array(list(tracebacks), pa.large_string()))
    schema = pa.schema(fields)
    pieces = _Pieces()
    with pa.ipc.new_stream(pieces, schema, options=_WRITE_OPTIONS) as stream:
        stream.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    return pieces


def _serve(channel: Channel) -> None:
    mailbox = Mailbox(channel)
    code = channel.receive(b"L")
    result_field = pa.ipc.read_schema(channel.receive(b"T")).field(0)
    caller = _load(code, result_field.type)
    del code
    channel.send(b"R", [])
    while True:
        mailbox.send_values(_encode(caller.run(_decode(mailbox.receive_call())), result_field))


def main() -> None:
    """Serve until the engine goes, or the function turns out not to load."""
    channel = join_engine()
    sys.path[:0] = sys.argv[1:]
    del sys.argv[1:]
    try:
        _serve(channel)
    except EngineGoneError:
        return
    except BaseException as error:
        with contextlib.suppress(ConnectionError):
            channel.send(b"F", [format_traceback(error).encode()])
        sys.exit(1)


if __name__ == "__main__":
    main()

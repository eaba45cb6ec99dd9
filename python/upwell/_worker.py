"""The process that runs one function for the engine. docs/functions.md gives the protocol."""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import pickle
import select
import signal
import socket
import struct
import sys
from typing import Any

import pyarrow as pa

from ._calls import Caller, Outcome, format_traceback

_CHANNEL_DESCRIPTOR = 3
_LIFELINE_DESCRIPTOR = 4
_HEADER = struct.Struct("<cQ")
# Threads only cost time where nothing is compressed.
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False, allow_64bit=True)


class _Channel:
    """Frames to and from the engine. Reading raises _EngineGoneError at the end."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=_CHANNEL_DESCRIPTOR)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        # A child that held it open would hide this process's crash from the engine.
        os.register_at_fork(after_in_child=self._socket.close)
        # Joins small writes, and passes large ones through.
        self._writer = io.BufferedWriter(io.FileIO(_CHANNEL_DESCRIPTOR, "w", closefd=False))

    def receive(self, expected_kind: bytes) -> pa.Buffer:
        kind, size = _HEADER.unpack(self._read(_HEADER.size))
        if kind != expected_kind:
            raise ValueError(f"Expected a frame of kind {expected_kind!r}, not {kind!r}.")
        return self._read(size)

    def send(self, kind: bytes, pieces: list[Any]) -> None:
        self._writer.write(_HEADER.pack(kind, sum(map(len, pieces))))
        self._writer.writelines(pieces)
        self._writer.flush()

    def _read(self, size: int) -> pa.Buffer:
        # Not reused, since the function may keep the arrays that point into it.
        buffer = pa.allocate_buffer(size)
        unfilled = memoryview(buffer)
        while unfilled:
            count = self._socket.recv_into(unfilled, 0, socket.MSG_WAITALL)
            if count == 0:
                raise _EngineGoneError
            unfilled = unfilled[count:]
        return buffer


class _EngineGoneError(Exception):
    pass


class _Pieces(list[Any]):
    """A file that keeps the buffers written to it, and copies none."""

    closed = False
    write = list.append


def _end_with_parent() -> None:
    """Have the kernel end this process group, even while native code holds the GIL."""
    lifeline = io.FileIO(_LIFELINE_DESCRIPTOR)
    os.set_inheritable(_LIFELINE_DESCRIPTOR, False)
    os.register_at_fork(after_in_child=lifeline.close)
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)
    has_closed_already = select.select([lifeline], [], [], 0)[0]
    if has_closed_already:
        sys.exit()


def _load(code: pa.Buffer, result_type: pa.DataType) -> Caller:
    stream = io.BytesIO(code)
    stored_by = stream.readline().decode().strip()
    if stored_by != sys.implementation.cache_tag:
        raise RuntimeError(
            f"The function was stored by {stored_by}, but {sys.executable} is "
            f"{sys.implementation.cache_tag}. Run it with that Python, or create it again."
        )
    return Caller(pickle.load(stream), result_type)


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


def _serve(channel: _Channel) -> None:
    code = channel.receive(b"L")
    result_field = pa.ipc.read_schema(channel.receive(b"T")).field(0)
    caller = _load(code, result_field.type)
    del code
    channel.send(b"R", [])
    while True:
        batch = pa.ipc.open_stream(channel.receive(b"C"), options=_READ_OPTIONS).read_next_batch()
        channel.send(b"V", _encode(caller.run(batch), result_field))


def main() -> None:
    """Serve until the engine goes, or the function turns out not to load."""
    _end_with_parent()
    channel = _Channel()
    sys.path[:0] = sys.argv[1:]
    del sys.argv[1:]
    # What the function prints must not land among a command's results.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    try:
        _serve(channel)
    except _EngineGoneError:
        return
    except BaseException as error:
        with contextlib.suppress(ConnectionError):
            channel.send(b"F", [format_traceback(error).encode()])
        sys.exit(1)


if __name__ == "__main__":
    main()

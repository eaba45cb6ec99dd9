"""How a process that the engine has started talks to it, and ends with it."""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import select
import signal
import socket
import struct
import sys
from typing import Any

import pyarrow as pa

_CHANNEL_DESCRIPTOR = 3
_LIFELINE_DESCRIPTOR = 4
_HEADER = struct.Struct("<cQ")


class EngineGoneError(Exception):
    """The engine has closed the channel."""


class Channel:
    """Frames to and from the engine. Reading raises EngineGoneError at the end."""

    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)
        self.socket.set_inheritable(False)
        # Joins small writes, and passes large ones through.
        self._writer = io.BufferedWriter(io.FileIO(descriptor, "w", closefd=False))

    def receive_any(self) -> tuple[bytes, pa.Buffer]:
        kind, size = _HEADER.unpack(self._read(_HEADER.size))
        return kind, self._read(size)

    def receive(self, expected_kind: bytes) -> pa.Buffer:
        kind, contents = self.receive_any()
        if kind != expected_kind:
            raise ValueError(f"Expected a frame of kind {expected_kind!r}, not {kind!r}.")
        return contents

    def receive_channel(self) -> Channel:
        _, descriptors, _, _ = socket.recv_fds(self.socket, 1, 1)
        if not descriptors:
            raise EngineGoneError
        return Channel(descriptors[0])

    def send(self, kind: bytes, pieces: list[Any]) -> None:
        self._writer.write(_HEADER.pack(kind, sum(map(len, pieces))))
        self._writer.writelines(pieces)
        self._writer.flush()

    def close(self) -> None:
        """Close it. Sending then raises ValueError, on any thread."""
        with contextlib.suppress(ConnectionError):
            self._writer.close()
        self.socket.close()

    def _read(self, size: int) -> pa.Buffer:
        # Not reused, since the function may keep the arrays that point into it.
        buffer = pa.allocate_buffer(size)
        unfilled = memoryview(buffer)
        while unfilled:
            count = self.socket.recv_into(unfilled, 0, socket.MSG_WAITALL)
            if count == 0:
                raise EngineGoneError
            unfilled = unfilled[count:]
        return buffer


def join_engine() -> Channel:
    """Take up the descriptors that the engine gave this process."""
    _end_with_parent()
    channel = Channel(_CHANNEL_DESCRIPTOR)
    # A child that held it open would hide this process's crash from the engine.
    os.register_at_fork(after_in_child=channel.socket.close)
    # What is printed here must not land among a command's results.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    return channel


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

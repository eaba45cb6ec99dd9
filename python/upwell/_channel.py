"""How a process that the engine has started talks to it, and ends with it."""

from __future__ import annotations

import contextlib
import fcntl
import io
import mmap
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
_MAILBOX_DESCRIPTOR = 5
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

    def receive_header(self) -> tuple[bytes, int]:
        return _HEADER.unpack(self.read(_HEADER.size))

    def receive_any(self) -> tuple[bytes, pa.Buffer]:
        kind, size = self.receive_header()
        return kind, self.read(size)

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

    def send_header(self, kind: bytes, size: int) -> None:
        self.socket.sendall(_HEADER.pack(kind, size))

    def close(self) -> None:
        """Close it. Sending then raises ValueError, on any thread."""
        with contextlib.suppress(ConnectionError):
            self._writer.close()
        self.socket.close()

    def read(self, size: int) -> pa.Buffer:
        # Not reused, since the function may keep the arrays that point into it.
        buffer = pa.allocate_buffer(size)
        unfilled = memoryview(buffer)
        while unfilled:
            count = self.socket.recv_into(unfilled, 0, socket.MSG_WAITALL)
            if count == 0:
                raise EngineGoneError
            unfilled = unfilled[count:]
        return buffer


class Mailbox:
    """Takes calls and returns values through shared memory where it can, which saves copies."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        memory = memoryview(mmap.mmap(_MAILBOX_DESCRIPTOR, 0))
        os.close(_MAILBOX_DESCRIPTOR)
        half = len(memory) // 2
        self._calls, self._values = memory[:half].toreadonly(), memory[half:]
        self._lent = self._calls[:0]

    def receive_call(self) -> pa.Buffer:
        kind, size = self._channel.receive_header()
        if kind != b"c":
            return self._channel.read(size)
        self._lent = self._calls[:size]
        return pa.py_buffer(self._lent)

    def send_values(self, pieces: list[Any]) -> None:
        """Send the pieces, and empty the list, since they may be parts of the call."""
        if sum(map(len, pieces)) > len(self._values):
            self._channel.send(b"V", pieces)
            return
        size = _copy(pieces, self._values)
        pieces.clear()
        try:
            self._lent.release()
        except BufferError:
            # The function has kept its arguments, so the engine must not write over them.
            self._channel.send(b"V", [self._values[:size]])
        else:
            self._channel.send_header(b"v", size)


def _copy(pieces: list[Any], memory: memoryview) -> int:
    end = 0
    for piece in pieces:
        start, end = end, end + len(piece)
        memory[start:end] = memoryview(piece).cast("B")
    return end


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

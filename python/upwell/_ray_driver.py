"""The process through which the engine uses Ray. docs/ray.md gives the protocol.

It starts actors and passes bytes to and from them. The engine decides all else.
"""

from __future__ import annotations

import contextlib
import json
import logging
import sys
import threading
from concurrent.futures import Future
from typing import Any

from . import _native
from ._channel import Channel, EngineGoneError, join_engine
from ._ray_session import require_ray


class UpwellWorker:
    """The actor. It calls functions in a process of its own, as the engine does anywhere."""

    def __init__(self, coordinator_path: list[str]) -> None:
        self._worker = _native.RemoteWorker(sys.executable, sys.path + coordinator_path)

    def answer(self, request: bytes) -> bytes:
        return self._worker.answer(request)


class _Cluster:
    def __init__(self, arguments: dict[str, Any]) -> None:
        require_ray()
        import ray

        ray.init(**arguments, include_dashboard=False, logging_level=logging.ERROR)
        self._ray: Any = ray
        self._actor_class: Any = ray.remote(UpwellWorker)

    def serve(self, channel: Channel) -> None:
        with contextlib.closing(channel):
            try:
                kind, contents = channel.receive_any()
                if kind == b"N":
                    channel.send(b"V", [self._describe_nodes().encode()])
                else:
                    self._relay(channel, *map(float, contents.to_pybytes().split()))
            except (EngineGoneError, ConnectionError):
                pass
            except Exception as error:
                _send_failure(channel, error)

    def _describe_nodes(self) -> str:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        return "".join(f"{node.get('CPU', 0)} {node.get('GPU', 0)}\n" for node in nodes)

    def _relay(self, channel: Channel, cpus: float, gpus: float) -> None:
        def pass_on(answer: Future[bytes]) -> None:
            try:
                channel.send(b"V", [answer.result()])
            except Exception as error:
                _send_failure(channel, error)

        actor = self._actor_class.options(num_cpus=cpus, num_gpus=gpus).remote(sys.argv[1:])
        try:
            # This thread goes back to the channel at once, so that it sees the engine hang up.
            while True:
                request = channel.receive(b"C").to_pybytes()
                actor.answer.remote(request).future().add_done_callback(pass_on)
        finally:
            self._ray.kill(actor)


def _send_failure(channel: Channel, error: Exception) -> None:
    with contextlib.suppress(ConnectionError, ValueError):
        channel.send(b"F", [f"{type(error).__name__}: {error}".encode(errors="replace")])


def main() -> None:
    """Serve each channel that the engine passes, until it goes."""
    engine = join_engine()
    sys.path += sys.argv[1:]
    with contextlib.suppress(EngineGoneError):
        arguments = json.loads(engine.receive(b"L").to_pybytes())
        try:
            cluster = _Cluster(arguments)
        except Exception as error:
            while True:
                with contextlib.closing(engine.receive_channel()) as channel:
                    with contextlib.suppress(EngineGoneError):
                        channel.receive_any()
                    _send_failure(channel, error)
        while True:
            channel = engine.receive_channel()
            threading.Thread(target=cluster.serve, args=[channel], daemon=True).start()


if __name__ == "__main__":
    main()

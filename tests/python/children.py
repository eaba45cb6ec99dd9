"""Cheap child processes, forked from a server that has imported Upwell and opened nothing."""

import multiprocessing
import os
import traceback
import warnings

import upwell

SOAK = os.environ.get("UPWELL_SOAK") == "1"
PATIENCE_SECONDS = 90

FORK_SERVER = multiprocessing.get_context("forkserver")
FORK_SERVER.set_forkserver_preload(["pyarrow", "pytest", "upwell"])


class ChildFailed(AssertionError):
    """A child raised an error, crashed or hung."""


def _serve(pipe, work, arguments):
    warnings.simplefilter("ignore", upwell.Notice)
    try:
        work(pipe.send, *arguments)
    except Exception:
        pipe.send(ChildFailed(traceback.format_exc()))


class Child:
    """Runs `work(tell, *arguments)`. A short message that it tells outlives it whole."""

    def __init__(self, work, *arguments):
        self._pipe, writing = FORK_SERVER.Pipe(duplex=False)
        self._process = FORK_SERVER.Process(target=_serve, args=(writing, work, arguments))
        self._process.start()
        writing.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _receive(self):
        message = self._pipe.recv()
        if isinstance(message, ChildFailed):
            raise message
        return message

    def hear(self):
        """Wait for its next message."""
        if not self._pipe.poll(PATIENCE_SECONDS):
            raise ChildFailed("It hung.")
        try:
            return self._receive()
        except EOFError:
            self._process.join()
            raise ChildFailed(f"It ended with status {self._process.exitcode}.") from None

    def unheard(self):
        while self._pipe.poll():
            yield self.hear()

    def kill(self):
        """Send SIGKILL, and return its unheard messages."""
        self._process.kill()
        self._process.join()
        messages = []
        try:
            while True:
                messages.append(self._receive())
        except EOFError:
            if self._process.exitcode != -9:
                raise ChildFailed(f"It had ended with status {self._process.exitcode}.") from None
        return messages


def _tell_result(tell, function, *arguments):
    tell(function(*arguments))


def in_child(function, *arguments):
    """Call a function where a crash, a hang or a change to the process harms nothing else."""
    with Child(_tell_result, function, *arguments) as child:
        return child.hear()

"""The `upwell` command. It is outside the package so that starting it imports none of that."""

import os
import signal
import sys


def main() -> None:
    """Become the C++ program."""
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "upwell", "upwell")
    os.environ["UPWELL_PYTHON_EXECUTABLE"] = sys.executable
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])

"""The engine's notices, as warnings."""

import sys
import warnings
from types import FrameType


class Notice(UserWarning):
    """Something to know that is not an error, such as that a query read pending cells."""

    __module__ = "upwell"


def warn(message: str) -> None:
    """Issue a notice at the line that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(message, Notice, stacklevel=level)

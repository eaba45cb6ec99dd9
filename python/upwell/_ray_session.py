"""What this process has to do with Ray, found out without importing it."""

import importlib.util
import json
import sys


def require_ray() -> None:
    """Raise ImportError, with the remedy, unless Ray is installed."""
    if importlib.util.find_spec("ray") is None:
        raise ImportError(f"{sys.executable} has no Ray. Install Upwell's extra: upwell[ray].")


def init_arguments() -> str:
    """Return, as JSON, the arguments of a `ray.init()` that joins this process's cluster."""
    ray = sys.modules.get("ray")
    # Another thread may be importing it.
    if ray is None or not hasattr(ray, "get_runtime_context") or not ray.is_initialized():
        return "{}"
    context = ray.get_runtime_context()
    return json.dumps({"address": context.gcs_address, "runtime_env": context.runtime_env})

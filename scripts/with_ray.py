"""Runs a command beside a Ray cluster of two nodes. Usage: with_ray.py COMMAND...

Each node has two CPUs, and the second claims a GPU. The cluster and the command get a network
with nothing but loopback, since Ray listens on every interface and probes outside addresses. They
get their own process ids too, so that nothing outlives the command.
"""

import os
import subprocess
import sys
import tempfile

_INSIDE = "--inside-namespaces"


def _enter_namespaces() -> None:
    as_user = [] if os.geteuid() == 0 else ["--user", "--map-current-user", "--keep-caps"]
    namespaces = ["--net", "--pid", "--mount-proc", "--kill-child"]
    # The shell stays as process 1, which has to collect orphans.
    shell = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit', "sh"]
    again = [sys.executable, __file__, _INSIDE, *sys.argv[1:]]
    os.execvp("unshare", ["unshare", *as_user, *namespaces, *shell, *again])


def _run_beside_cluster(command: list[str]) -> int:
    # A short path, since sockets go in it.
    with tempfile.TemporaryDirectory(prefix="r", dir="/tmp", ignore_cleanup_errors=True) as folder:
        os.environ.pop("RAY_ADDRESS", None)
        os.environ.update(
            RAY_TMPDIR=folder,
            RAY_USAGE_STATS_ENABLED="0",
            # Turning this off makes Ray use the loopback address, on Linux too.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            AWS_EC2_METADATA_DISABLED="true",
        )
        from ray.cluster_utils import Cluster

        cluster = Cluster(enable_token_auth=False)
        cluster.add_node(num_cpus=2, include_dashboard=False)
        cluster.add_node(num_cpus=2, num_gpus=1)
        try:
            return subprocess.call(command, env=os.environ | {"RAY_ADDRESS": cluster.address})
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] != _INSIDE:
        _enter_namespaces()
    os.environ["UPWELL_RAY_IS_ISOLATED"] = "1"
    sys.exit(_run_beside_cluster(sys.argv[2:]))

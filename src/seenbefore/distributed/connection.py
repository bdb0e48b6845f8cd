"""Start or join a Ray cluster, without its reports and look-ups."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from seenbefore.errors import SeenBeforeError

LOCAL = "local"


@contextmanager
def keeping_to_itself() -> Iterator[None]:
    """For starting Ray on this machine; enter it before Ray is imported, which reads these once."""
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }  # loopback
    # Ray's API server asks three clouds' metadata services even with reports and dashboard off.
    with patch.dict(os.environ, settings), patch("ray._private.node.Node.start_api_server"):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    quiet = {"logging_level": "error", "log_to_driver": False}
    if address == LOCAL:
        with keeping_to_itself():
            import ray

            ray.init(LOCAL, include_dashboard=False, **quiet)
    else:
        import ray

        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise SeenBeforeError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()

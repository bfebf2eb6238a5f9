"""A two-node Ray cluster on loopback, for the tests and the benchmark."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

_NODE = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then takes 127.0.0.1 for its address.
}
_QUICK_HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 5,
}


@contextlib.contextmanager
def two_nodes() -> Iterator[Any]:
    # Even with no dashboard and no usage reports, the API server would ask for a cloud's metadata.
    with mock.patch.dict(os.environ, _ENVIRONMENT), mock.patch("ray._private.node.Node.start_api_server"):
        from ray.cluster_utils import Cluster  # Ray reads the environment as it is imported.

        head = _NODE | {"include_dashboard": False, "_system_config": _QUICK_HEALTH_CHECKS}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            cluster.second = cluster.add_node(**_NODE)
            yield cluster
        finally:
            cluster.shutdown()

"""A process that runs two Ray nodes, and `serve run` on each config file whose path it reads from standard input."""

import sys

import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
from ray.serve.scripts import run


def main(metrics_port):
    # With the dashboard and usage statistics both off, Ray still starts this process, which asks cloud metadata
    # addresses where it is and reports that statistics are off.
    Node.start_api_server = lambda *_, **__: None
    cluster = Cluster()
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20}
    # TPUs are looked up at a metadata address too, unless their number is given.
    node["resources"] = {"TPU": 0}
    # Nodes on a busy machine must not be taken for dead, nor workers be killed for others' memory.
    config = {"health_check_failure_threshold": 60, "memory_monitor_refresh_ms": 0, "metrics_report_interval_ms": 2000}
    head = {"include_dashboard": False, "no_monitor": True, "metrics_export_port": metrics_port}
    cluster.add_node(**node, **head, _system_config=config)
    cluster.add_node(**node)
    ray.init(
        cluster.address, namespace="serve", runtime_env={"worker_process_setup_hook": "tests.cluster.worker.prepare"}
    )
    for line in sys.stdin:
        run([line.strip(), "--non-blocking"], standalone_mode=False)


if __name__ == "__main__":
    main(int(sys.argv[1]))

"""A replica's metrics on its node's Ray endpoint, because /metrics reaches a different replica each time."""

import asyncio
from typing import Any

from prometheus_client import CollectorRegistry
from ray.serve.metrics import Gauge

EXPORT_PERIOD = 5.0


async def export_metrics(registry: CollectorRegistry) -> None:
    """Ray puts `ray_` before each name. All are gauges, which Prometheus can query as counters and histograms."""
    gauges: dict[str, Gauge] = {}
    while True:
        for family in registry.collect():
            for sample in family.samples:
                if sample.name.startswith("tts_") and not sample.name.endswith("_created"):
                    if sample.name not in gauges:
                        labels: Any = tuple(sample.labels)  # Ray's annotation allows only one.
                        gauges[sample.name] = Gauge(sample.name, family.documentation, labels)
                    gauges[sample.name].set(sample.value, dict(sample.labels))
        await asyncio.sleep(EXPORT_PERIOD)

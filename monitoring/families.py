"""Prometheus metrics with one label, each from a mapping. Their names get the common prefix."""

from collections.abc import Mapping
from typing import SupportsFloat

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Values = Mapping[str, SupportsFloat | str]


def gauges(name: str, text: str, label: str, values: Values) -> Metric:
    return _filled(GaugeMetricFamily(f"tapeline_{name}", text, labels=[label]), values)


def counters(name: str, text: str, label: str, values: Values) -> Metric:
    return _filled(CounterMetricFamily(f"tapeline_{name}", text, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family

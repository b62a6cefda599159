import os
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, which would slow the other worker.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def last_chart_only(monkeypatch):
    """The CSI sink makes one chart, as it stops. The early ones take most of its time, and have own tests."""
    monkeypatch.setattr(import_module("relaychart.blocks.csi_sink"), "FIRST_ROWS", 1 << 30)


@pytest.fixture
def brief_training(monkeypatch):
    """For tests of what comes before the encoder's training. Not for those that use a cached chart."""
    monkeypatch.setattr("relaychart.chart.encoder.training.EPOCHS", 1)

"""Indoor sites and their charts, which several tests share."""

from functools import cache

import numpy as np

from relaychart.chart import Chart, Geometry
from relaychart.sim import site as sites

ROWS = {"factory": 8000, "office": 6000, "lab": 16000}


@cache
def indoors(name):
    """(site, geometry, a walk to learn from, a later one)."""
    testbed = sites.Testbed(sites.SITES[name], seed=4)
    site = testbed.site
    geometry = Geometry(testbed.xyz, site.frequencies, site.facing, site.height)
    return site, geometry, testbed.record(0, ROWS[name]), testbed.record(1, 1000)


def fit(name, change=np.asarray, **options):
    site, _, walk, _ = indoors(name)
    return Chart.fit(change(walk.csi), walk.t, groups=site.groups, **options)


fitted = cache(fit)


@cache
def in_metres(name):
    return fit(name, geometry=indoors(name)[1])

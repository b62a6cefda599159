"""Indoor testbeds, with the faults that real ones have. Each seed gives a new building and new walks."""

from relaychart.sim.site.plans import SITES, Site
from relaychart.sim.site.testbed import Recording, Testbed

__all__ = ["SITES", "Recording", "Site", "Testbed"]

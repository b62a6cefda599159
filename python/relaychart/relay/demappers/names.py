"""The one list of demappers: ours by name, and a user's as an object or as `module:Class`."""

import pkgutil
import sys
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.relay import METHODS
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers import classical
from relaychart.relay.demappers.interface import Demapper
from relaychart.relay.demappers.mixture import GaussianMixture
from relaychart.relay.demappers.schedule import Schedule


def make_demapper(
    method: str | Demapper,
    constellation: Constellation,
    rng: np.random.Generator,
    schedule: Schedule | None = None,
) -> Demapper:
    """Only the networks import torch."""
    match method:
        case Demapper():
            return method
        case "ann":
            from relaychart.relay.demappers.learned import Learned

            return Learned(rng)
        case "p1" | "p2" | "p3":
            from relaychart.relay.demappers.paper import Paper

            return Paper(method, schedule or Schedule(), constellation, rng)
        case "em" | "map":
            return classical.Gaussian()
        case "gmm":
            return GaussianMixture()
        case "ls":
            return classical.LeastSquares()
        case "genie":
            return classical.Genie()
        case "distance":
            return classical.Distance()
        case str() if ":" in method:
            return _users_own(method)
    raise UserError(
        f"the demapper must be one of {', '.join(METHODS)}, or your own as module:Class or as an instance of "
        f"relaychart.relay.demappers.Demapper, not {method!r}"
    )


def _users_own(name: str) -> Demapper:
    # An installed command doesn't search the working folder. It comes last, so it can't hide a library.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"can't import the demapper {name}: {error}. For class Mine in lab/own.py, write lab.own:Mine"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Demapper)):
        raise UserError(f"{name} must be a subclass of relaychart.relay.demappers.Demapper")
    return found()

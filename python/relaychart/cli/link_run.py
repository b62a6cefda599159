"""`relaychart link`: building the flowgraph that the arguments ask for, and watching it run."""

import argparse
import json
import math
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from relaychart.blocks.end_node import end_node
from relaychart.blocks.relay_node import relay_node
from relaychart.blocks.station import StationBlock
from relaychart.cli.hardware import HARDWARE
from relaychart.cli.link import SHARED, given_conditions
from relaychart.cli.link_summary import format_summary, summarise
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath, claim
from relaychart.files.profile import Profile, load_profile
from relaychart.files.recording import claim_recording
from relaychart.files.sigmf_reading import recording_paths
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link import NODES, SOURCES
from relaychart.link.diagnosis import Watchdog, starting_seconds
from relaychart.link.phy.waveform import SPS
from relaychart.link.reports import CsvLog, Probe, RunTally
from relaychart.link.simulation import node_seed
from relaychart.radio import simulated_air
from relaychart.radio.recorded import recording_source
from relaychart.sim.air import Conditions

# Each of these grows where the symbol rate is low or the lead long: see `_at_least`.
_INSTRUMENT_SECONDS = 5.0
_TIMEOUT_SECONDS = {"sim": 10.0, "uhd": 120.0}
# A node that has everything stays on the air this long, so that the other one learns as much.
_LINGER_SECONDS = 3.0


def run_link(args: argparse.Namespace) -> None:
    profile = load_profile(args.profile)
    profile = profile.changed(args.node, **{name: getattr(args, name) for name in (*SHARED, *HARDWARE)})
    if args.replay:
        profile = profile.changed(symbol_rate=recording_source(args.replay).sample_rate / SPS)
    summaries = []
    try:
        for demapper in args.demapper:
            run = _Run(args, profile, demapper)
            try:
                run.run()
            finally:  # also after Ctrl-C, which is how a relay is stopped
                summaries.append(run.summary())
    finally:
        if summaries and args.json:
            print(json.dumps(summaries if len(args.demapper) > 1 else summaries[0], indent=2))
        elif summaries:
            print("\n\n".join(map(format_summary, summaries)))


def _check_distinct_paths(args: argparse.Namespace) -> None:
    """Not even --overwrite lets one output replace an input, or another output."""
    if (
        args.send_a
        and args.send_b
        and Path(args.send_a).is_fifo()
        and Path(args.send_a).samefile(args.send_b)
    ):
        raise UserError(f"both nodes can't send {args.send_a}: each would get only a part of the pipe")
    inputs = [
        args.send_a,
        args.send_b,
        args.profile,
        args.replay,
        *(recording_paths(args.replay) if args.replay else ()),
    ]
    outputs = [args.csv, args.model, *(recording_paths(args.record) if args.record else ())]
    outputs += [_received_path(args, name) for name in SOURCES]
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise UserError(f"{path} is named twice, and would be written over: choose another name")
        taken.add(Path(path).resolve())


def _received_path(args: argparse.Namespace, node: str) -> StrPath:
    return Path(args.out, f"at_{node}.bin") if args.out else ""


class _Run:
    def __init__(self, args: argparse.Namespace, profile: Profile, demapper: str) -> None:
        self._args, self._demapper = args, demapper
        self._radio = "recording" if args.replay else args.radio
        self._watched = args.node or "relay"
        self._existing = "overwrite" if args.overwrite else "refuse"
        air = None
        if self._radio == "sim":
            snr_db = args.snr[0] if args.snr else Conditions.snr_db
            air = simulated_air(profile, snr_db, seed=args.seed, **given_conditions(args))
        # Everything that can be refused is, before a radio opens.
        if args.out:
            Path(args.out).mkdir(parents=True, exist_ok=True)
        _check_distinct_paths(args)
        if args.csv:
            claim(args.csv, self._existing)
        if args.record:
            claim_recording(args.record, self._existing)
        nodes = {name: self._node(name, profile) for name in (NODES if air else [self._watched])}
        self._graph = LinkGraph(nodes, self._radio, profile, air, args.replay or "")
        if args.record:
            self._graph.record(self._watched, args.record, self._existing)

        self._tallies = {name: RunTally() for name in nodes}
        for name, node in nodes.items():
            node.station.listeners.append(self._tallies[name])
        self._ends = [node for node in nodes.values() if isinstance(node, end_node) and args.out]
        timeout = args.timeout or self._at_least(_TIMEOUT_SECONDS[args.radio], starts=8)
        relay = nodes["relay"].station if air else None
        self._watchdogs = [Watchdog(end.station, end.transfer, timeout, relay) for end in self._ends]
        instrument_seconds = self._at_least(_INSTRUMENT_SECONDS, starts=4)
        self._limit = args.seconds or (instrument_seconds if air and not self._ends else math.inf)
        self._linger = 0 if air else self._at_least(_LINGER_SECONDS, starts=2)
        self._settled_at = math.inf
        self._wall_seconds = 0.0

    def run(self) -> None:
        args, station = self._args, self._graph.nodes[self._watched].station
        with ExitStack() as stack:
            if args.csv:
                log = stack.enter_context(Path(args.csv).open("w" if args.overwrite else "x", newline=""))
                station.listeners.append(CsvLog(log))
            if args.probe:
                out = sys.stderr if args.json else sys.stdout
                station.listeners.append(Probe(lambda line: print(line, file=out, flush=True)))
            bar = stack.enter_context(self._progress_bar())
            began = time.monotonic()
            try:
                self._graph.run_until(self._done, lambda: self._show(bar))
            finally:
                self._wall_seconds = time.monotonic() - began
        if args.model and not Path(args.model).exists():
            print(f"{args.model} was not saved: no frame came to learn from", file=sys.stderr)
        if args.replay and not self._tallies["relay"].slots:
            raise UserError(
                f"{args.replay} holds no beacon of the relay: it needs two samples a symbol, the link's "
                "frequency, and a first channel that hears the relay"
            )
        if not all(end.transfer.settled for end in self._ends):
            raise UserError(f"the exchange was not complete after --seconds {self._limit:g}")

    def summary(self) -> dict[str, Any]:
        summary = summarise(self._graph, self._tallies, bool(self._ends), self._settled_at)
        return {
            "radio": self._radio,
            "demapper": self._demapper,
            "wall_seconds": self._wall_seconds,
        } | summary

    def _node(self, name: str, profile: Profile) -> StationBlock:
        args = self._args
        test_seed = args.seed if args.test else None
        seed = None if self._radio == "uhd" else node_seed(args.seed, name)
        if name == "relay":
            existing = "resume" if args.resume else self._existing
            policy = (args.scheme or ["auto"])[0], args.mode or "auto", args.downlink_mode or "auto"
            return relay_node(profile, self._demapper, args.model or "", existing, test_seed, seed, *policy)
        send_path, receive_path = getattr(args, f"send_{name}") or "", _received_path(args, name)
        return end_node(name, profile, send_path, receive_path, args.overwrite, test_seed, seed)

    def _at_least(self, seconds: float, starts: int) -> float:
        """`seconds`, or as long as it takes to start the link so many times."""
        return max(seconds, math.ceil(starts * starting_seconds(self._graph.nodes[self._watched].station)))

    def _done(self, seconds: float) -> bool:
        # A dry pipe stalls both ends, and the one that holds it knows why.
        starved = [watchdog for watchdog in self._watchdogs if watchdog.transfer.starved]
        if self._graph.air:  # A pipe fills by the wall clock, so the air doesn't race on without it.
            self._graph.air.real_time = bool(starved)
        for watchdog in starved or self._watchdogs:
            watchdog.check(seconds)
        settled = bool(self._ends) and all(end.transfer.settled for end in self._ends)
        self._settled_at = min(self._settled_at, seconds) if settled else math.inf
        return seconds >= min(self._limit, self._settled_at + self._linger)

    def _progress_bar(self) -> tqdm:
        shared = {
            "disable": self._args.probe,
            "leave": False,
            "mininterval": 0.1 if sys.stderr.isatty() else 5,
        }
        if self._ends:
            total = sum(
                Path(end.transfer.send_path).stat().st_size for end in self._ends if end.transfer.send_path
            )
            return tqdm(total=total or None, unit="B", unit_scale=True, desc="delivered", **shared)
        return tqdm(unit=" slots", desc=self._watched, **shared)

    def _show(self, bar: tqdm) -> None:
        totals = self._graph.nodes[self._watched].totals()
        shown = ("frames", "bad_frames", "late", "underflows", "overflows", "received_bytes")
        bar.set_postfix({key: totals[key] for key in shown if totals.get(key)}, refresh=False)
        slots = self._tallies[self._watched].slots
        bar.update((sum(end.transfer.sent_bytes for end in self._ends) if self._ends else slots) - bar.n)

"""Runs the flowgraph that `relaychart chart-sim` asks for, and reports on it."""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from relaychart.cli import chart_summary
from relaychart.cli.hardware import HARDWARE
from relaychart.displays.scene import Room
from relaychart.errors import UserError
from relaychart.files.outputs import claim
from relaychart.files.profile import load_profile
from relaychart.files.site import read_site
from relaychart.flowgraphs import chart_feeds as feeds
from relaychart.flowgraphs.chart import ChartGraph
from relaychart.flowgraphs.chart_usrps import Usrp, UsrpFeed, WalkerGraph
from relaychart.flowgraphs.running import run_to_end
from relaychart.sim.site import SITES


def learn(args: Namespace) -> None:
    claim(args.plot, "overwrite")
    feed = _feed(args)
    graph = ChartGraph(
        feed, args.model, args.existing or "refuse", args.dims, args.calibration, args.record, args.seed
    )

    def show(progress: tqdm) -> None:
        point = ", ".join(f"{value:.1f}" for value in graph.latest_point())
        progress.set_postfix_str(f"at ({point}){_radio_news(feed)}", refresh=False)
        progress.update(graph.sink.received - progress.n)

    try:
        _run(graph, args.seconds, feed.length, show)
    except KeyboardInterrupt:
        if graph.sink.chart and args.model:
            print(f"saved {args.model}, after {graph.sink.received:,} vectors", file=sys.stderr)
        raise
    result = graph.result(args.track)
    scores = {} if result.positions is None else chart_summary.scores(result.placed)
    caption = chart_summary.describe_unseen(scores, isinstance(feed, feeds.SiteFeed)) if scores else None
    chart_summary.save_plot(args.plot, result.placed, Room.of_site(feed.site) if feed.site else None, caption)
    counts = graph.sink.status()
    if feed.estimator:
        counts |= {"soundings": feed.estimator.soundings, "rejected": feed.estimator.rejected}
    if args.json:
        print(json.dumps(scores | counts))
        return
    if feed.estimator:
        print("{soundings:,} soundings received, {rejected:,} rejected".format_map(counts))
    print(
        "{received:,} vectors, {dropped:,} dropped; {updates} models, the last of {atoms:,} atoms".format_map(
            counts
        )
    )
    print(result.chart.report)
    if caption:
        print(caption)
    print("saved", ", ".join(filter(None, [args.plot, args.model, args.record])))


def transmit(args: Namespace) -> None:
    graph = WalkerGraph(_usrp(args, "walker"), args.transmitter or 0)
    counts = graph.walker.counts
    news = "{late:,} late, {beacons:,} beacons heard" if args.clock == "round-trip" else "{late:,} late"

    def show(progress: tqdm) -> None:
        progress.set_postfix_str(news.format_map(counts), refresh=False)
        progress.update(counts["sent"] - progress.n)

    try:
        _run(graph, args.seconds, None, show)
    finally:
        print(f"sent {counts['sent']:,} soundings, {news.format_map(counts)}")


def _radio_news(feed: feeds.Feed) -> str:
    if not (feed.live and (estimator := feed.estimator)):
        return ""
    beacons = ", {sent:,} beacons, {late:,} late".format_map(feed.beacon.counts) if feed.beacon else ""
    return (
        f", SNR {estimator.snr_db:.0f} dB, {estimator.rejected} rejected, {estimator.gaps} overflows{beacons}"
    )


def _run(graph: Any, seconds: float | None, total: int | None, show: Callable[[tqdm], object]) -> None:
    started = time.monotonic()
    with tqdm(total=total, unit=" samples", delay=1, leave=False, miniters=0) as progress:

        def tick() -> None:
            show(progress)
            if seconds and time.monotonic() - started > seconds:
                graph.stop()

        run_to_end(graph, tick)


def _feed(args: Namespace) -> feeds.Feed:
    if args.radio == "uhd":
        feed = UsrpFeed(_usrp(args, "array"))
        if args.site:
            feed.locate_in(read_site(args.site))
        return feed
    array = _given(
        rows=args.rows, columns=args.columns, subcarriers=args.subcarriers, bandwidth=args.bandwidth
    )
    scene = _given(
        walk=args.walk, samples=args.samples, snr_db=args.snr, jitter_ns=args.jitter, offset_hz=args.offset
    ) | _given(clock=args.clock, tone=args.tone, ppm=args.ppm, wander=args.wander, loss=args.loss)
    if args.walk in SITES:
        if args.sounding:
            raise UserError("--sounding needs an outdoor walk: a site gives CSI only")
        return feeds.SiteFeed(
            replace(SITES[args.walk], **array), feeds.Scene(**scene, seed=args.seed), bool(args.geometry)
        )
    if args.geometry:
        raise UserError(f"--geometry needs an indoor site: --walk {' or '.join(SITES)}")
    kind = feeds.SoundedWalkFeed if args.sounding else feeds.WalkFeed
    return kind(feeds.Array(**array), feeds.Scene(**scene, seed=args.seed))


def _usrp(args: Namespace, node: str) -> Usrp:
    settings = {name: getattr(args, name) for name in (*HARDWARE, "frequency", "lead")}
    profile = load_profile(args.profile or "").changed(node, **settings)
    array = feeds.Array(1, args.channels or 4, args.subcarriers or 64, args.bandwidth or 8e6)
    return Usrp(node, profile, array, args.rate or 7.0, args.clock or "free")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}

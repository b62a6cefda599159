"""`relaychart demo`: both jobs in simulated flowgraphs, each with its plot."""

import argparse
from pathlib import Path

from relaychart.cli.relay_sim import table
from relaychart.files.outputs import atomic_write, claim

SNRS_DB = (0, 2, 4, 6, 8)
BURSTS, WARM_UP = 120, 200
PAPER_SNRS_DB, PAPER_BURSTS = (0, 4, 8), 21  # just a quarter turn of h, as its training is slow
SITE, ROWS = "factory", 6000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")


def run(args: argparse.Namespace) -> int:
    args.out.mkdir(parents=True, exist_ok=True)
    plots = args.out / "relay.png", args.out / "chart.png"
    for path in plots:
        claim(path, "overwrite")
    _relay(plots[0])
    _chart(plots[1])
    print(f"\nsaved {plots[0]} and {plots[1]}")
    return 0


def _relay(path: Path) -> None:
    from relaychart.displays.relay_plots import error_rate_figure
    from relaychart.flowgraphs.relay import Point
    from relaychart.flowgraphs.relay_sweep import sweep
    from relaychart.relay.simulation import Conditions
    from relaychart.sim.impairments import Impairments

    def curves(impairments: Impairments, warm_up: int) -> list[Point]:
        return [
            Point(method, Conditions(snr, impairments=impairments), bursts=BURSTS, warm_up=warm_up)
            for snr in SNRS_DB
            for method in ("ann", "ls")
        ]

    paper = [Point("p3", Conditions(snr), bursts=PAPER_BURSTS) for snr in PAPER_SNRS_DB]
    channels = {
        "Clean channel": curves(Impairments(), 0) + paper,
        f"Compressing receiver, after {WARM_UP} bursts": curves(Impairments(compression=1), WARM_UP),
    }
    panels = {}
    for title, points in channels.items():
        print(f"Two-way relay. {title}:", flush=True)
        panels[title] = [result for _, result in sorted(sweep(points))]
        print(table(panels[title]), end="\n\n")
    with atomic_write(path) as file:
        error_rate_figure(panels).savefig(file, dpi=110)


def _chart(path: Path) -> None:
    from tqdm import tqdm

    from relaychart.cli import chart_summary
    from relaychart.displays.scene import Room
    from relaychart.flowgraphs.chart import ChartGraph
    from relaychart.flowgraphs.chart_feeds import Scene, SiteFeed
    from relaychart.flowgraphs.running import run_to_end
    from relaychart.sim.site import SITES

    print(f"Channel chart of the simulated {SITE}, learned on the fly with no position labels:", flush=True)
    graph = ChartGraph(feed := SiteFeed(SITES[SITE], Scene(samples=ROWS), told_geometry=True))
    with tqdm(total=ROWS, unit=" vectors", leave=False, disable=None) as bar:
        run_to_end(graph, lambda: bar.update(graph.sink.received - bar.n))
    placed = graph.result(track=True).placed
    caption = chart_summary.describe_unseen(chart_summary.scores(placed), later_walk=True)
    print(caption)
    assert feed.site
    chart_summary.save_plot(path, placed, Room.of_site(feed.site), caption)

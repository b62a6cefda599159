"""The charting paper's comparison on held-out rows of `avenue`: its figures 4 and 5, and a table.

./run python benchmarks/chart_paper.py [--draws N] [--out FOLDER]     (takes a few minutes)
"""

import argparse
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import Isomap

from chart_cases import Case, case, row
from relaychart.chart import paper
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.encoder import phase_insensitive_distance, similarity
from relaychart.chart.metrics import neighbourhood_curves, score

SHARES = np.arange(1, 11) / 100
MLP_WIDTHS = (2048, 1024, 512, 256, 128, 64, 2)
WHOLE_ROW = [slice(None)]


def xavier(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return (rng.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))).astype(np.float32)


def mlp(h: torch.Tensor, layers: list[torch.Tensor]) -> torch.Tensor:
    """Real and imaginary parts in, no biases, and a ReLU after every layer but the last."""
    x = torch.view_as_real(h).flatten(1)
    for layer in layers[:-1]:
        x = torch.relu(x @ layer)
    return x @ layers[-1]


def charts(walk: Case, draws: int) -> dict[str, list[np.ndarray]]:
    """Each model's held-out points. Only the smart start is repeated, as in the paper."""
    rows = Cleanup.for_shape(64, 16).apply(walk.csi).rows
    seen, unseen, t = rows[walk.train], rows[~walk.train], walk.t[walk.train]
    found, rng = defaultdict(list), np.random.default_rng(0)

    def add(name: str, start: list[np.ndarray], untrained: str | None = None) -> None:
        weights = [torch.tensor(each, requires_grad=True) for each in start]
        hybrid = partial(paper.hybrid_encoder, atoms=weights[0], points=weights[1], columns=WHOLE_ROW)
        model = partial(mlp, layers=weights) if name == "MLP" else hybrid
        if untrained:
            found[untrained].append(model(torch.from_numpy(unseen)).detach().numpy())
        paper.train(model, weights, seen, t, np.zeros(len(t)), rng)
        found[name].append(model(torch.from_numpy(unseen)).detach().numpy())

    for _ in range(draws):
        add("Smart start, trained", [*paper.smart_start(seen, WHOLE_ROW, 2, rng)], "Smart start, untrained")
    add(
        "Xavier start, trained",
        [xavier(paper.ATOMS, 2048, rng).view(np.complex64), xavier(paper.ATOMS, 2, rng)],
    )
    add("MLP", [xavier(*shape, rng) for shape in pairwise(MLP_WIDTHS)])
    distance = phase_insensitive_distance(similarity(unseen, unseen, WHOLE_ROW))
    np.fill_diagonal(distance, 0)
    isomap = Isomap(n_neighbors=paper.ISOMAP_NEIGHBOURS, metric="precomputed")
    found["Isomap on the held-out rows"].append(isomap.fit_transform(distance))
    found["Our default"].append(walk.fit().encode(walk.csi[~walk.train]))
    return found


def plot(found: dict[str, list[np.ndarray]], pos: np.ndarray, folder: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, 2)
    for name, runs in found.items():
        curves = np.array([neighbourhood_curves(points, pos, SHARES.tolist()) for points in runs])
        for axes, mean, spread in zip(panels, curves.mean(axis=0), curves.std(axis=0), strict=True):
            axes.plot(100 * SHARES, mean, label=name)
            axes.fill_between(100 * SHARES, mean - spread, mean + spread, alpha=0.2)
    for axes, label in zip(panels, ("Trustworthiness", "Continuity"), strict=True):
        axes.set(xlabel="K (% of the points)", ylabel=label)
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(folder / "chart_paper_scores.png", dpi=100)

    figure = Figure(figsize=(12, 6), layout="constrained")
    for place, (name, runs) in enumerate({"True positions": [pos], **found}.items()):
        axes = figure.add_subplot(2, 4, place + 1, title=name, xticks=[], yticks=[])
        axes.scatter(runs[0][:, 0], runs[0][:, 1], c=np.arange(len(pos)), s=3, cmap="turbo")
        axes.set_aspect("equal", "datalim")
    figure.savefig(folder / "chart_paper_charts.png", dpi=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    arguments = parser.parse_args()
    avenue = case("avenue", 0)
    results, truth = charts(avenue, arguments.draws), avenue.pos[~avenue.train]
    for model_name, model_runs in results.items():
        scores = [score(points, truth) for points in model_runs]
        row(f"{model_name} | {np.std([each['tw'] for each in scores]):.3f}", scores)
    plot(results, truth, arguments.out)

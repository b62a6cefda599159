"""A user's demapper, in each place where ours run."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from relaychart.blocks import relay_demapper
from relaychart.cli.main import main
from relaychart.errors import UserError
from relaychart.relay import METHODS
from relaychart.relay.constellation import BPSK
from relaychart.relay.demappers import Demapper
from relaychart.relay.demappers.names import make_demapper
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from support.relay import PILOTS, demap, errors, simulate, stream

EXAMPLE = "examples.my_demapper:MyDemapper"


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def command(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


class Returning(Demapper):
    def __init__(self, result):
        self.result = result

    def log_likelihoods(self, burst):
        return self.result(burst)


def test_the_example_learns_in_the_block_and_starts_warm_from_its_state(tmp_path):
    own, bursts = make_demapper(EXAMPLE, BPSK, None), simulate(170, compression=1)
    demap(relay_demapper(*PILOTS, 2048, own, state_path=tmp_path / "own"), *stream(bursts[:150]))
    warm = relay_demapper(*PILOTS, 2048, EXAMPLE, False, tmp_path / "own", "resume")
    wrong = (demap(warm, *stream(bursts[150:]))[0] > 0) != np.concatenate([b.bits() for b in bursts[150:]])
    assert 2 * wrong.sum() < errors(Receiver(*PILOTS, 2048, "em"), bursts[150:]).sum()
    with pytest.raises(UserError, match="doesn't hold a state of Learned"):
        relay_demapper(*PILOTS, 2048).load(tmp_path / "own")


def test_the_example_runs_in_relay_sim_with_qpsk(command):
    options = "--snr 12 --bursts 10 --modulation qpsk --network-map adaptive --cfo-b 0.001"
    own, em = command("relay-sim", "--demapper", EXAMPLE, "em", *options.split())["results"]
    assert own["demapper"] == EXAMPLE and own["bits"] == 10 * 2048 * 2
    assert own["errors"] == pytest.approx(em["errors"], rel=0.3) and abs(em["gap_db"]) < 0.5


def test_the_example_and_every_name_of_ours_run_on_the_link_and_on_its_recording(command, tmp_path):
    air, model = tmp_path / "air", tmp_path / "own"
    bpsk = ("--scheme", "joint", "--mode", "bpsk-1/2")  # which the paper's network needs
    live = command(
        "link", "--test", "--seconds", 1, "--record", air, "--demapper", EXAMPLE, "--model", model, *bpsk
    )
    names = [EXAMPLE, *(name for name in METHODS if name not in ("genie", "p1", "p2"))]
    replays = command("link", "--test", "--replay", air, "--demapper", *names)
    relays = {each["demapper"]: each["nodes"]["relay"] for each in replays}
    assert live["nodes"]["relay"]["frames"] > 5 and not live["nodes"]["relay"]["bad_frames"]
    for name in names:
        assert relays[name]["frames"] == relays["map"]["frames"] > 5
        assert name == "p3" or not relays[name]["bad_frames"]  # It can't follow turning carriers.
    assert (
        relay_demapper(*PILOTS, 9, EXAMPLE, state_path=model, existing="resume").receiver.runner.trainings > 5
    )


def test_the_link_has_no_genie(capsys):
    assert main(["link", "--test", "--demapper", "genie"]) == 1
    assert "true channel" in capsys.readouterr().err


def test_it_is_handed_the_samples_in_order_with_the_tracked_points():
    pilots = make_pilots(64, "qpsk")
    (sent,) = simulate(1, snr_db=25, gain=0.5, pilots=pilots, modulation="qpsk", cfo=(0.004, -0.002))
    receiver = Receiver(*pilots, 2048, Returning(lambda b: -np.abs(b.x - b.points)), modulation="qpsk")
    assert errors(receiver, [sent]) < 0.1 * 4096
    np.testing.assert_array_equal(receiver.last_burst.x, sent.symbols)
    np.testing.assert_allclose(receiver.last_burst.points, sent.channel.points(sent.constellation), atol=0.02)


def test_it_may_rule_pairs_out():
    hard = Returning(
        lambda b: np.where(b.gaussian_log_likelihoods == b.gaussian_log_likelihoods.max(0), 0, -np.inf)
    )
    assert errors(Receiver(*PILOTS, 2048, hard), simulate(1, snr_db=15)) == 0


def test_the_papers_network_learns_qpsks_xor_and_keeps_it_in_a_state(tmp_path):
    pilots = make_pilots(2000, "qpsk")
    bursts = simulate(3, 500, 16, drift=0, pilots=pilots, modulation="qpsk")
    first, second = (Receiver(*pilots, 500, "p3", modulation="qpsk") for _ in range(2))
    trained = errors(first, bursts)[-1]
    first.runner.save(tmp_path / "p3")
    second.runner.load(tmp_path / "p3")
    second.learning = False
    assert errors(second, bursts[-1:]) == trained < 20


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("no_such.module:Mine", "write lab.own:Mine"),
        ("examples/my_demapper.py:MyDemapper", "write lab.own:Mine"),
        ("examples.my_demapper:Other", "no attribute 'Other'"),
        ("json:JSONDecoder", "must be a subclass"),
        (Returning, "an instance of"),
        (Returning(lambda burst: burst.gaussian_log_likelihoods.T), r"\(4, 2080\), not \(2080, 4\)"),
        (Returning(lambda burst: burst.gaussian_log_likelihoods * np.nan), "NaN"),
    ],
)
def test_a_mistake_is_named(method, cause):
    with pytest.raises(UserError, match=cause):
        errors(Receiver(*PILOTS, 2048, method), simulate(1))


def test_a_state_file_for_a_demapper_with_no_state_is_refused_at_once(tmp_path):
    with pytest.raises(UserError, match="no learned state"):
        relay_demapper(*PILOTS, 2048, "em", state_path=tmp_path / "state")

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import sigmf
from scipy import signal

from relaychart.cli.main import main
from relaychart.dsp.phasors import tone
from relaychart.dsp.radio_time import to_device_time
from relaychart.files.recording import RecordingWriter
from relaychart.files.sigmf_reading import read_recording
from support.link import random_bytes


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("A").write_bytes(random_bytes(12_000))
    Path("B").write_bytes(random_bytes(5000))


@pytest.fixture
def link(capsys):
    def run(arguments, status=0):
        assert main(["link", *arguments.split()]) == status
        captured = capsys.readouterr()
        return captured.err.splitlines()[-1] if status else captured.out

    return run


def test_two_files_cross_and_are_not_overwritten_unasked(link):
    summary = json.loads(link("--send-a A --send-b B --out new/dir --snr 8 --loss 0.2 --json"))
    assert Path("new/dir/at_b.bin").read_bytes() == Path("A").read_bytes()
    assert Path("new/dir/at_a.bin").read_bytes() == Path("B").read_bytes()
    assert summary["goodput_bps"] == pytest.approx(8 * 17_000 / summary["air_seconds"])
    assert summary["nodes"]["a"]["retransmissions"] > 0
    assert summary["nodes"]["relay"]["hears"]["b"]["snr_db"] == pytest.approx(8, abs=0.5)
    assert "at_a.bin already exists" in link("--send-a B --out new/dir", 1)
    assert "goodput" in link("--send-a B --out new/dir --overwrite --demapper map")
    assert Path("new/dir/at_b.bin").read_bytes() == Path("B").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--snr -20 --timeout 1", "doesn't hear the relay"), ("--seconds 0.7", "not complete")],
)
def test_an_unfinished_exchange_fails_and_leaves_no_file(link, arguments, cause):
    assert cause in link(f"--send-a A --send-b B --out out --demapper map {arguments}", 1)
    assert list(Path("out").iterdir()) == []


def test_the_probe_shows_the_imbalance_and_then_its_cure(link):
    lines = [
        line.split() for line in link("--probe --imbalance 19 --seconds 1.7 --demapper map").splitlines()
    ]
    levels = {(line[-1], line[1]): float(line[2]) for line in lines if line[-1] in ("ranging", "good")}
    assert levels["ranging", "a"] - levels["ranging", "b"] == pytest.approx(19, abs=1)
    assert levels["good", "a"] == pytest.approx(levels["good", "b"] + 8, abs=1)


def test_a_recording_replays_to_the_same_errors_with_its_gaps(link):
    live = "--test --snr 5 --seconds 2 --overflows 2 --record air --csv live.csv --demapper map --json"
    summary = json.loads(link(live))
    recording = sigmf.sigmffile.fromfile("air")
    recording.validate()
    assert len(recording.get_captures()) == summary["nodes"]["relay"]["overflows"] + 1 > 1
    rows = list(csv.DictReader(Path("live.csv").read_text().splitlines()))
    assert sum(int(row["errors"] or 0) for row in rows) == summary["uncoded"]["errors"] > 100

    link("--replay air.sigmf-meta --test --demapper map --csv replay.csv")
    # A gap that takes the relay's own beacon takes the plan of one slot with it.
    errors_live, errors_again = (
        {row["cycle"]: row["errors"] for row in csv.DictReader(Path(name).read_text().splitlines())}
        for name in ("live.csv", "replay.csv")
    )
    assert errors_again.items() <= errors_live.items() and len(errors_again) >= len(errors_live) - 2
    errors = [
        each["uncoded"]["errors"]
        for each in json.loads(link("--replay air --test --demapper ann distance --json"))
    ]
    assert errors == pytest.approx([summary["uncoded"]["errors"]] * 2, rel=0.1)
    assert "test frames with this seed" in link("--replay air --test --seed 2 --demapper map", 1)
    assert "takes only bpsk, and the recording holds qpsk" in link("--replay air --demapper p3", 1)
    assert "already exists" in link(live, 1)
    assert "already exists" in link("--record air", 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a file"),
        ("--send-a A", "--out DIR"),
        ("--send-a C --out out", "no such file"),
        ("--send-a A --out B", "B"),
        ("--send-a A --out out --csv A --overwrite", "A is named twice"),
        ("--probe --loss 10", "loss must be from 0 to 1"),
        ("--probe --tx-gain 0", "needs --radio uhd"),
        ("--probe --frequency 915", "in Hz"),
        ("--probe --profile none.ini", "none.ini"),
        ("--test --send-a A", "carry no files"),
        ("--probe --demapper ann map", "needs --test"),
        ("--test --snr 1 2 --csv log", "doesn't go with a sweep"),
        ("--test --jobs 2", "for a sweep only"),
        ("--test --mode qpsk", "such as qpsk-3/4"),
        ("--test --scheme xor 3-slot --mode 64qam-1/2", "needs the scheme"),
        ("--test --scheme joint --mode qpsk-1/2 --demapper p1", "takes only bpsk"),
        ("--test --delay-spread 0.5", "is in seconds"),
        ("--radio uhd --node a --test --scheme xor", "for the relay only"),
        ("--replay none", "none.sigmf-meta"),
        ("--radio uhd", "add --node"),
        ("--radio uhd --node a --snr 3", "simulated radio only"),
        ("--radio uhd --node b --send-a A --out out", "sends --send-b"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(link, arguments, cause):
    assert cause in link(arguments, 1)


def test_the_ends_count_the_frames_that_the_relay_lost(link):
    nodes = json.loads(
        link("--test --snr 1 --imbalance 0 --mode qpsk-1/2 --seconds 3 --demapper map --json")
    )["nodes"]
    assert nodes["relay"]["frames"] >= nodes["relay"]["bad_frames"] > 30
    for end in "ab":
        assert nodes[end]["frames"] == pytest.approx(nodes["relay"]["frames"], abs=3)
        assert nodes[end]["bad_frames"] >= nodes["relay"]["bad_frames"] - 3


def test_the_summary_leaves_ranging_bursts_out(link):
    heard = json.loads(link("--test --seconds 2 --demapper map --json"))["nodes"]["relay"]["hears"]
    assert [heard[end]["delay"] for end in "ab"] == pytest.approx([0, 0], abs=0.05)


def test_the_default_timeout_suits_a_slow_link_and_a_short_one_is_named(link):
    Path("A").write_bytes(b"slow")
    slow = "--send-a A --out out --symbol-rate 10e3 --ppm 0.1 --demapper map"
    assert "raise the timeout" in link(f"{slow} --timeout 10", 1)
    link(f"{slow} --overwrite")
    assert Path("out/at_b.bin").read_bytes() == b"slow"


def test_a_stalled_pipe_times_out_by_name(link):
    os.mkfifo("pipe")
    assert "pipe gives no more data" in link("--send-b pipe --out out --timeout 1.3 --demapper map", 1)
    assert list(Path("out").iterdir()) == []


def test_a_recording_of_the_first_release_replays(link):
    """One uplink that release 0.1.0 recorded at 8 dB, rounded to bytes."""
    samples = np.load(Path(__file__).parents[1] / "link/samples/uplink_v1.npy").astype(np.float32) / 256
    with RecordingWriter("old", 500e3) as writer:
        writer.write(samples.view(np.complex64), to_device_time(93_375_708, 500e3, 0.04))
    summary = json.loads(link("--replay old --test --demapper map --json"))
    assert (summary["nodes"]["relay"]["frames"], summary["nodes"]["relay"]["bad_frames"]) == (1, 0)
    assert summary["uncoded"]["bits"] == 8204 and summary["uncoded"]["errors"] < 12


def test_a_sweep_gives_a_table_json_and_a_plot(link):
    sweep = "--test --snr -20 5 --scheme auto 4-slot --demapper map --seconds 1 --jobs 1 --out figure"
    assert "joint qpsk" in link(sweep)
    dead, _, auto, four_slots = json.loads(Path("figure/link.json").read_text())["results"]
    assert (dead["frames"], dead["goodput_bps"], dead["frame_error_rate"]) == (0, 0, 1)
    assert auto["goodput_interval"][0] < auto["goodput_bps"] < auto["goodput_interval"][1]
    assert auto["frame_error_interval"][0] <= auto["frame_error_rate"] < auto["frame_error_interval"][1]
    assert auto["goodput_bps"] > 1.5 * four_slots["goodput_bps"] > 100e3
    assert Path("figure/link.png").stat().st_size > 10_000
    assert "link.json already exists" in link(sweep, 1)


def test_another_radios_capture_replays_from_its_beacons(link):
    """It starts anywhere, its clock and carrier are off, it drops samples, and it stores 16-bit integers."""
    summary = link("--test --snr 14 --seconds 2.5 --record air --demapper map --json")
    live = json.loads(summary)["nodes"]["relay"]
    samples = read_recording("air").read()[12_345:, 0]
    samples = signal.resample(samples, len(samples) + 6)
    samples = (samples * tone(0.011, len(samples))).astype(np.complex64)
    np.rint(8000 * np.delete(samples, np.s_[700_000:703_333]).view(np.float32)).astype("<i2").tofile(
        "other.sigmf-data"
    )
    fields = {"core:version": "1.0.0", "core:datatype": "ci16_le", "core:sample_rate": 500e3}
    Path("other.sigmf-meta").write_text(json.dumps({"global": fields, "captures": [], "annotations": []}))
    again = json.loads(link("--replay other --test --demapper map --json"))["nodes"]["relay"]
    assert again["frames"] - again["bad_frames"] >= live["frames"] - 7 > 20
    np.zeros(200_000, "<i2").tofile("other.sigmf-data")
    assert "holds no beacon" in link("--replay other --test --demapper map", 1)

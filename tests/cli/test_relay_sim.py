import json

import pytest
from distributed import LocalCluster

from relaychart.cli.main import main
from relaychart.flowgraphs import relay_sweep

SWEEP = (
    "relay-sim --snr 2 8 --demapper ann p3 --pilots 32 --bursts 30 --compression 1 --max-errors 3000 --json"
)


def output(capsys, command):
    assert main(command.split()) == 0
    return capsys.readouterr().out


def test_one_process_two_and_a_cluster_give_the_same_numbers(capsys):
    alone = output(capsys, f"{SWEEP} --jobs 1")
    first = json.loads(alone)["results"][0]
    assert 3000 <= first["errors"] < 3000 + 2048
    assert first["bursts"] < 30
    assert output(capsys, f"{SWEEP} --jobs 2") == alone
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert output(capsys, f"{SWEEP} --cluster {cluster.scheduler_address}") == alone
    assert output(capsys, f"{SWEEP} --jobs 1 --seed 1") != alone


def test_the_table_the_files_and_the_genie(capsys, tmp_path):
    printed = output(
        capsys, f"relay-sim --snr 4 30 --demapper genie distance --bursts 80 --out {tmp_path}/new"
    )
    genie, distance, errorless, _ = json.loads((tmp_path / "new/relay.json").read_text())["results"]
    assert genie["ber_interval"][0] < 2.14e-2 < genie["ber_interval"][1]
    assert abs(distance["gap_db"]) < 0.15
    assert (errorless["errors"], errorless["gap_db"]) == (0, None)
    assert f"{genie['errors']:,}" in printed
    assert (tmp_path / "new/relay.png").read_bytes().startswith(b"\x89PNG")


def test_ctrl_c_keeps_the_finished_points(capsys, monkeypatch):
    measure = relay_sweep.measure

    def interrupted(point, progress):
        if point.method == "em":
            raise KeyboardInterrupt
        return measure(point, progress)

    monkeypatch.setattr(relay_sweep, "measure", interrupted)
    assert main(["relay-sim", "--snr", "0", "--demapper", "ls", "em", "--bursts", "2", "--json"]) == 130
    document = json.loads(capsys.readouterr().out)
    assert (document["complete"], len(document["results"])) == (False, 1)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--pilots 2", "apart"),
        ("--pilots -4", "pilots"),
        ("--bursts 0", "burst"),
        ("--snr nan", "SNR"),
        ("--seed -1", "seed"),
    ],
)
def test_a_mistake_prints_one_line(capsys, option, cause):
    assert main(["relay-sim", *option.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line

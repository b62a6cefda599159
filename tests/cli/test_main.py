import re
import subprocess
import sys

import pytest

from relaychart.cli import doctor, grc, uhd_files
from relaychart.cli.main import COMMANDS, main


def test_help_loads_nothing_heavy():
    program = f"""
import sys
from relaychart.cli.main import main
for command in {list(COMMANDS)}:
    try:
        main([command, "--help"])
    except SystemExit as end:
        assert end.code == 0
assert not {{"numpy", "torch", "gnuradio"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_wrong_argument_prints_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["relay-sim", "--demapper", "svm"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "svm" in line


def test_the_demo_leaves_both_plots(tmp_path, capsys, monkeypatch, last_chart_only):
    fewer = {"SNRS_DB": (4,), "PAPER_SNRS_DB": (4,), "BURSTS": 10, "WARM_UP": 10, "PAPER_BURSTS": 3}
    for name, value in fewer.items():  # The relay's other points and bursts run the same code.
        monkeypatch.setattr(f"relaychart.cli.demo.{name}", value)
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("relay.png", "chart.png"))
    assert float(re.search(r"On a later walk:\n.* and (\S+) m with none", capsys.readouterr().out)[1]) < 0.6


@pytest.fixture
def uhd_host(tmp_path, monkeypatch):
    """Its files, with Debian 12's rules."""
    for name in ("uhd_images_downloader", "usrp_b200_fw.hex", "usrp_b210_fpga.bin"):
        (tmp_path / name).touch(0o755)
    rule = 'SUBSYSTEMS=="usb", ATTRS{idVendor}=="2500", ATTRS{idProduct}=="%s", MODE:="0666"\n'
    (tmp_path / "60-uhd.rules").write_text(rule % "0020" + rule % "0021" + "#" + rule % "0022")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("UHD_IMAGES_DIR", str(tmp_path))
    monkeypatch.setattr(uhd_files, "RULE_FOLDERS", [tmp_path])
    return tmp_path


def test_the_doctor_says_how_to_get_what_a_usb_radio_needs(capsys, monkeypatch, uhd_host):
    assert uhd_files.udev_rules().endswith('for a B205mini, copy a rule with idProduct "0022"')
    for name in ("uhd_images_downloader", "usrp_b200_fw.hex", "60-uhd.rules"):
        (uhd_host / name).unlink()
    monkeypatch.setenv("PATH", str(uhd_host))
    monkeypatch.setattr(doctor, "CHECKS", doctor.CHECKS[-3:])
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert re.search("missing +uhd-host.*\n.*apt install uhd-host", report)
    assert re.search("missing +images.*lacks usrp_b200_fw.hex\n.*uhd_images_downloader", report)
    assert re.search("missing +udev rules.*\n.*udevadm", report)


def test_the_doctor_passes_and_then_names_a_fault_with_its_remedy(capsys, monkeypatch, uhd_host):
    assert main(["doctor"]) == 0
    assert capsys.readouterr().out.count("ok  ") == len(doctor.CHECKS)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["doctor"]) == 1
    assert "FAILED   torch" in capsys.readouterr().out


def test_grc_starts_under_our_interpreter_with_our_blocks(monkeypatch):
    started = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.delenv("GRC_BLOCKS_PATH", raising=False)
    monkeypatch.setattr("os.execve", lambda *call: started.extend(call))
    example = min(grc.data_folders()[1].glob("*.grc"))
    main(["grc", str(example)])
    python, command, environment = started
    assert (python, command[2:]) == (sys.executable, [str(example)])
    assert command[1].endswith("gnuradio-companion")
    assert environment["GRC_BLOCKS_PATH"] == str(grc.data_folders()[0])

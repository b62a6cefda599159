import pytest

from relaychart.errors import UserError
from relaychart.files.profile import Hardware, load_profile

TEXT = """\
[Relay]  # before the shared section, and still it wins
device = "addr=192.168.10.2,name=100%"
rx_gain = 35 ; dB

[link]
Frequency = 915e6
rx_gain: "30"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_one_file_configures_three_hosts(tmp_path, encoding, newline):
    (tmp_path / "link.ini").write_text(TEXT, encoding, newline=newline)
    profile = load_profile(tmp_path / "link.ini")
    assert (profile.frequency, profile.symbol_rate) == (915e6, 250e3)
    assert profile.radios["a"] == profile.radios["b"] == Hardware(rx_gain=30)
    assert profile.radios["relay"] == Hardware("addr=192.168.10.2,name=100%", rx_gain=35)


def test_the_array_and_the_walker_have_their_own_sections_or_borrow_the_links_radios(tmp_path):
    (tmp_path / "link.ini").write_text(
        f"{TEXT}[a]\ntx_gain = 9\n[Array]\nlo_offset = 0\nrx_antenna = RX1, RX2"
    )
    radios = load_profile(tmp_path / "link.ini").radios
    assert radios["array"] == Hardware(rx_gain=30, lo_offset=0, rx_antenna="RX1, RX2")
    assert radios["walker"] == Hardware(rx_gain=30, tx_gain=9)


def test_the_defaults_name_no_frequency_and_no_gain():
    assert (load_profile().frequency, load_profile().radios["relay"].tx_gain) == (0, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frequency = 1e9", "no section headers"),
        ("[c]", r"unknown section \[c\]"),
        ("[DEFAULT]\nlead = 1", "unknown section"),
        ("[link]\nfreq = 1e9", "no setting 'freq'"),
        ("[a]\nfrequency = 1e9", "no setting 'frequency'"),
        ("[link]\nfrequency = 915 MHz", "without a unit"),
        ("[link]\nfrequency = 915", "in Hz"),
        ("[link]\ntx_gain = nan", "must be a number"),
        ("[link]\nlead = 50", "at most 1 s"),
        ("[link]\nlead = 1\nlead = 2", "already exists"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    (tmp_path / "link.ini").write_text(text)
    with pytest.raises(UserError, match=f"link.ini: .*{cause}"):
        load_profile(tmp_path / "link.ini")

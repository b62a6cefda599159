from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.merging import merge
from relaychart.files.readers import ReadOptions, open_csi
from support import captures
from support.captures import frame, whole_csi

TICKS = (2**32 - 25_000 + 10_000 * np.arange(8)).tolist()  # The clock wraps after the third.
HT = np.r_[-28:0, 1:29]
OTHER = bytes([2, 0, 0, 0, 0, 2])


def capture(card, csi, ticks=TICKS, numbers=None):
    packets = list(zip(csi, ticks, range(len(csi)) if numbers is None else numbers, strict=False))
    if card == "intel":
        return b"".join(captures.intel(row, tick, frame(n), order=(2, 0, 1)) for row, tick, n in packets)
    if card == "atheros":
        return b"".join(captures.atheros(row, tick, frame(n)) for row, tick, n in packets)
    if card == "nexmon":
        return captures.PCAP + b"".join(captures.nexmon(*packet) for packet in packets)
    if card == "esp32":
        return "".join(captures.esp32(row, tick) for row, tick, _ in packets).encode()
    return b"".join(captures.picoscenes(row, tick, frame(n), HT) for row, tick, n in packets)


# The shape of a row, the carrier, and the numbers of the subcarriers that hold a measurement.
CARDS = {
    "intel": ((3, 30), None, [*range(-28, -1, 2), -1, *range(1, 28, 2), 28]),
    "atheros": ((2, 56), 2437e6, HT),
    "nexmon": ((4, 64), 5180e6, HT),
    "esp32": ((1, 64), 2437e6, np.r_[-26:0, 2:27]),
    "picoscenes": ((2, 56), 5200e6, HT),
}


def opened(tmp_path, content, **options):
    (tmp_path / "capture").write_bytes(content)
    return open_csi(tmp_path / "capture", ReadOptions(**options))


def assert_scaled(found, sent):
    gain = found * np.where(sent == 0, np.nan, 1 / np.where(sent == 0, 1, sent))
    usual = np.broadcast_to(np.nanmedian(gain.real, axis=2, keepdims=True), gain.shape)
    np.testing.assert_allclose(gain[sent != 0], usual[sent != 0], rtol=1e-4)
    assert usual.min() > 0


@pytest.mark.parametrize("card", CARDS)
def test_values_frequencies_times_and_senders(tmp_path, card):
    shape, carrier, numbers = CARDS[card]
    csi = whole_csi((8, *shape))
    source = opened(tmp_path, capture(card, csi))
    used = np.ones(shape[1], bool) if source.mask is None else source.mask
    assert_scaled(source.read()[:, :, used], csi[:, :, used])
    assert not source.read()[:, :, ~used].any() and not source.notes
    assert source.band.carrier == carrier
    np.testing.assert_array_equal(source.band.offsets[used], 312.5e3 * np.array(numbers))
    np.testing.assert_allclose(np.diff(source.t), 0.01, atol=1e-9)
    assert source.transmitters.tolist() == ["02:00:00:00:00:01"] * 8
    assert card == "esp32" or source.sequence.tolist() == list(range(8))


@pytest.mark.parametrize("card", CARDS)
def test_a_capture_that_was_cut_gives_its_whole_packets(tmp_path, card):
    source = opened(tmp_path, capture(card, whole_csi((8, *CARDS[card][0])))[:-20])
    assert len(source) == (8 if card == "nexmon" else 7) and len(source.notes) == 1


@settings(max_examples=12)
@given(card=st.sampled_from(list(CARDS)), place=st.floats(0, 0.2), bit=st.integers(0, 7))
def test_a_changed_bit_gives_csi_or_a_message(tmp_path, card, place, bit):
    content = bytearray(capture(card, whole_csi((4, *CARDS[card][0]))))
    content[int(place * len(content))] ^= 1 << bit
    try:
        assert opened(tmp_path, bytes(content)).read().shape[2] == CARDS[card][0][1]
    except UserError as error:
        assert "capture" in str(error)


@pytest.mark.parametrize(("start", "order"), [(b"", "<"), (b"\xff", ">")])
def test_atheros_chains_get_their_rssi_and_each_sender_is_a_transmitter(tmp_path, start, order):
    rows = [*whole_csi((3, 3, 56)), whole_csi((3, 114))]
    records = [
        captures.atheros(row, n, frame(n, [OTHER, captures.SENDER][n % 2]), (43, 33, 13), order)
        for n, row in enumerate(rows)
    ]
    source = opened(tmp_path, start + b"".join(records))
    np.testing.assert_allclose(np.mean(np.abs(source.read()) ** 2, axis=2), [[1e4, 1e3, 10]] * 3, rtol=1e-4)
    assert [name[-1] for name in source.transmitters] == ["2", "1", "2"]
    assert "1 packets of another bandwidth" in source.notes[0]


def test_an_intel_log_of_a_client_has_no_senders_and_may_be_wide(tmp_path):
    source = opened(tmp_path, b"".join(captures.intel(row, 5, wide=True) for row in whole_csi((3, 2, 30))))
    assert (source.shape, source.transmitters, source.band.offsets[-1]) == ((3, 2, 30), None, 58 * 312.5e3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_esp32s_serial_log_with_a_secondary_channel(tmp_path, encoding):
    csi = whole_csi((3, 1, 64))
    lines = [captures.esp32(row, n, secondary=1, rssi=-72 + 10 * n, gap=",") for n, row in enumerate(csi)]
    text = (
        f"rst:0x1 (POWERON_RESET)\n{lines[0]}I (531) wifi: connected\n{lines[1][:90]}\n{lines[1]}{lines[2]}"
    )
    source = opened(tmp_path, text.encode(encoding))
    assert_scaled(source.read()[:, :, source.mask], csi[:, :, source.mask])
    np.testing.assert_allclose(
        np.mean(np.abs(source.read()[:, 0, source.mask]) ** 2, axis=1), [1e2, 1e3, 1e4], rtol=1e-4
    )
    assert source.mask.sum() == 52 and "1 lines are garbled" in source.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x0a\x0d\x0d\x0a" + bytes(40), "editcap"),
        (captures.PCAP + bytes(16), "no packet in it holds CSI"),
        (captures.PCAP + captures.nexmon(whole_csi((1, 64)), 0, 0, chip=7), "calls itself 0x0007"),
        (b"time,re,im\n0,1.5,2\n", "is text"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, content, antennas=1, subcarriers=1)


@pytest.mark.parametrize(("card", "origin"), [("intel", 3_000_000_000), ("esp32", 0)])
def test_access_points_merge_by_their_packets(tmp_path, card, origin):
    """Each misses packets. Where they are numbered, the second's clock has another origin and rate."""
    rng, shape = np.random.default_rng(0), CARDS[card][0]
    sent = 10**6 + np.cumsum(rng.integers(9000, 11_000, 200))
    csi, heard = whole_csi((2, 200, *shape)), rng.random((2, 200)) > 0.2
    heard[1, :30] = False
    for point, ticks in enumerate([sent, origin + np.rint(sent * (1 + 4e-5))]):
        own = heard[point]
        content = capture(
            card, csi[point, own], ticks[own].astype(int).tolist(), (4000 + np.arange(200))[own].tolist()
        )
        (tmp_path / f"ap{point}").write_bytes(content)
    paths = [tmp_path / "ap0", tmp_path / "ap1"]
    source, rows = open_csi(paths, ReadOptions(merge=True)), heard.any(axis=0)
    assert source.groups.tolist() == [0] * shape[0] + [1] * shape[0]
    np.testing.assert_allclose(source.t, 1e-6 * sent[rows], atol=2e-4)
    for point, found in enumerate(np.split(source.read(), 2, axis=1)):
        assert np.isfinite(found).all(axis=(1, 2)).tolist() == heard[point, rows].tolist()
        assert_scaled(found[heard[point, rows]][..., 10:25], csi[point, heard[point]][..., 10:25])
    assert origin or "pass --merge" in open_csi(paths).notes[0]


def test_long_captures_merge_on_the_right_turn_of_their_sequence_numbers():
    rng, number = np.random.default_rng(0), np.arange(30_000)
    sent, files = np.cumsum(rng.uniform(0.9e-3, 1.1e-3, 30_000)), []
    for own, origin in ((number[:20_000], 0), (number[9_000:], 777)):
        rows = own.reshape(-1, 1, 1)
        source = CsiFile("ap", (len(own), 1, 1), lambda start, stop, rows=rows: rows[start:stop])
        files.append(replace(source, t=origin + sent[own] * (1 + 3e-5 * bool(origin)), sequence=own % 4096))
    both = merge(files).read()[9_000:20_000, :, 0]
    np.testing.assert_array_equal(both, number[9_000:20_000, None].repeat(2, axis=1))


def test_captures_with_nothing_in_common_are_not_merged(tmp_path):
    for name, start in (("a", 0), ("b", 10**8)):
        (tmp_path / name).write_bytes(
            capture("esp32", whole_csi((8, 1, 64)), range(start, start + 80_000, 10_000))
        )
    with pytest.raises(UserError, match="too few packets in common"):
        open_csi([tmp_path / "a", tmp_path / "b"], ReadOptions(merge=True))

import os
from collections import deque
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.files import outgoing
from relaychart.link.transport import arq, transfer
from relaychart.link.transport.transfer import Transfer
from support.link import random_bytes

SIZE = 500
SEGMENT_BYTES = SIZE - arq.OVERHEAD


class Wire:
    """Two transfers whose payloads take `delay` cycles to cross, and may be lost."""

    def __init__(self, a, b, delay=4, loss=0.0, seed=0, sizes=(SIZE,)):
        self.ends, self.loss, self.rng = [a, b], loss, np.random.default_rng(seed)
        self.sizes = sizes
        self.under_way = deque([(None, None)] * delay)

    def run(self, cycles, until=lambda: False):
        for cycle in range(cycles):
            if until():
                return cycle
            size = self.sizes[cycle % len(self.sizes)]
            self.under_way.append([end.next_payload(cycle, size) for end in reversed(self.ends)])
            for end, body in zip(self.ends, self.under_way.popleft(), strict=True):
                if body and self.rng.random() >= self.loss:
                    end.receive(body)
        return cycles

    def settle(self):
        return self.run(5000, lambda: all(end.settled for end in self.ends))


def end(seed, *paths):
    return Transfer(np.random.default_rng(seed), *paths)


@given(
    st.lists(st.integers(0, 3000), max_size=30),
    st.integers(0, 40),
    st.floats(0, 0.6),
    st.lists(st.integers(56, 3000), min_size=1),
)
def test_pdus_arrive_whole_once_and_in_order_in_frames_of_any_sizes(sizes, delay, loss, frame_sizes):
    a, b, got = end(1), end(2), []
    b.on_pdu = got.append
    pdus = [random_bytes(size, index) for index, size in enumerate(sizes)]
    for pdu in pdus:
        a.send(pdu)
    Wire(a, b, delay, loss, sizes=frame_sizes).run(10_000, lambda: a.settled and a.sent_bytes == sum(sizes))
    assert got == pdus


def test_only_lost_frames_are_sent_again(tmp_path):
    (tmp_path / "in").write_bytes(random_bytes(1000 * SEGMENT_BYTES))
    a, b = end(1, tmp_path / "in"), end(2, "", tmp_path / "out")
    assert Wire(a, b, loss=0.1).settle() < 1005 / 0.9 + 40
    assert 70 < a.retransmissions < 150
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()


def test_frame_counts_and_offsets_wrap(monkeypatch):
    monkeypatch.setattr(arq, "_OFFSETS", 2**23)
    a, b, got = end(1), end(2), []
    b.on_pdu = got.append
    pdus = [random_bytes(transfer.MAX_PDU_BYTES, seed) for seed in range(31)]
    for pdu in pdus:
        a.send(pdu)
    assert 2**16 < Wire(a, b, 1, 0.01).run(80_000, lambda: len(got) == len(pdus)) < 70_000
    assert got == pdus


@pytest.mark.parametrize("restarted", [0, 1])
def test_a_restart_of_either_end_starts_the_file_again(tmp_path, restarted):
    (tmp_path / "in").write_bytes(random_bytes(60_000))
    paths = [(tmp_path / "in",), ("", tmp_path / "out")]
    wire = Wire(end(1, *paths[0]), end(2, *paths[1]), loss=0.2)
    wire.run(80)
    assert wire.ends[1].received_bytes > 0
    assert not (tmp_path / "out").exists()
    wire.ends[restarted].close()
    wire.ends[restarted] = end(3, *paths[restarted])
    wire.settle()
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_file_with_nowhere_to_go_comes_out_as_pdus(tmp_path):
    (tmp_path / "in").write_bytes(random_bytes(40_000))
    a, b, got = end(1, tmp_path / "in"), end(2), []
    b.on_pdu = got.append
    Wire(a, b).settle()
    assert b"".join(got) == (tmp_path / "in").read_bytes()


def test_damage_that_passed_the_crc_is_never_saved(tmp_path):
    (tmp_path / "in").write_bytes(bytes(2000))
    a, b = end(1, tmp_path / "in"), end(2, "", tmp_path / "out")
    b.receive(a.next_payload(0, SIZE)[:-1] + b"x")
    with pytest.raises(UserError, match="wrong SHA-256"):
        Wire(a, b).settle()
    b.close()
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_bad_paths_and_sizes_are_refused_at_once(tmp_path, monkeypatch):
    (tmp_path / "old").write_bytes(b"old")
    for paths, cause in [
        ((tmp_path / "none",), "no such file"),
        ((tmp_path,), "not a readable file"),
        (("", tmp_path / "old"), "already exists"),
    ]:
        with pytest.raises(UserError, match=cause):
            end(1, *paths)
    with pytest.raises(UserError, match="over the limit"):
        end(1).send(bytes(transfer.MAX_PDU_BYTES + 1))
    monkeypatch.setattr(transfer, "MAX_QUEUED_BYTES", 1000)
    full = end(1)
    with pytest.raises(UserError, match="faster than the link"):
        for _ in range(100):
            full.send(b"")


@pytest.mark.parametrize("new", [random_bytes(60_000, 1), random_bytes(20_000, 1), b""], ids=len)
def test_a_file_that_changes_on_its_way_arrives_as_it_was(tmp_path, new):
    (tmp_path / "in").write_bytes(random_bytes(60_000))
    wire = Wire(end(1, tmp_path / "in"), end(2, "", tmp_path / "out"))
    wire.run(40)
    (tmp_path / "in").write_bytes(new)
    wire.settle()
    assert (tmp_path / "out").read_bytes() == random_bytes(60_000)


def test_a_file_too_large_to_copy_is_refused_if_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(outgoing, "SNAPSHOT_BYTES", 1000)
    (tmp_path / "in").write_bytes(random_bytes(60_000))
    wire = Wire(end(1, tmp_path / "in"), end(2, "", tmp_path / "out"))
    wire.run(40)
    os.truncate(tmp_path / "in", 40_000)
    with pytest.raises(UserError, match="in changed while it was being read"):
        wire.settle()
    assert not (tmp_path / "out").exists()


def test_a_pipe_never_blocks_and_arrives_whole_after_a_restart_of_the_receiver(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    wire, content = Wire(end(1, tmp_path / "pipe"), end(2, "", tmp_path / "out")), random_bytes(40_000)
    wire.run(20)
    assert wire.ends[0].starved and not wire.ends[1].settled
    with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
        pipe.write(content[:30_000])
        wire.run(100)
        assert wire.ends[1].received_bytes == 30_000
        wire.ends[1].close()
        wire.ends[1] = end(3, "", tmp_path / "out")
        pipe.write(content[30_000:])
    wire.settle()
    assert (tmp_path / "out").read_bytes() == content


@pytest.mark.parametrize(
    ("second", "overwrite", "files"),
    [
        (b"first", False, {"out": b"first"}),
        (b"second", False, {"out": b"first", "out.1": b"second"}),
        (b"second", True, {"out": b"second"}),
    ],
)
def test_a_second_run_of_the_sender_replaces_no_file_unasked(tmp_path, second, overwrite, files):
    (tmp_path / "in").write_bytes(b"first")
    wire = Wire(end(1, tmp_path / "in"), end(2, "", tmp_path / "out", overwrite))
    wire.settle()
    (tmp_path / "in").write_bytes(second)
    wire.ends[0] = end(3, tmp_path / "in")
    with pytest.raises(UserError, match="is not replaced") if len(files) == 2 else nullcontext():
        wire.settle()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files | {"in": second}

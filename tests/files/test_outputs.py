import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.files.outputs import Output, atomic_write, claim
from relaychart.files.points import claim_points, points_by_row, read_points, write_points


def test_claim_changes_nothing_and_says_what_there_is_to_resume(tmp_path):
    path = tmp_path / "a"
    assert not any(claim(path, existing) for existing in ("refuse", "resume", "overwrite"))
    path.write_text("old")
    assert claim(path, "resume") and not claim(path, "overwrite")
    with pytest.raises(UserError, match="already exists"):
        claim(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_claim_refuses_what_cannot_be_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("no/a", "no folder"), (".", "a folder"), ("pipe", "not a regular file")]:
        with pytest.raises(UserError, match=message):
            claim(tmp_path / name, "overwrite")
    with pytest.raises(UserError, match="existing must be"):
        claim(tmp_path / "a", "append")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "a").read_text() == "new"
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["p.npy", "p.csv"])
@pytest.mark.parametrize("dims", [2, 3])
def test_points_go_out_row_for_row(tmp_path, name, dims):
    points = np.random.default_rng(0).normal(size=(5, dims)).astype(np.float32)
    points[2] = np.nan
    write_points(tmp_path / name, points, 1.7e9 + np.arange(5), np.ones(5), np.ones(5))
    np.testing.assert_array_equal(read_points(tmp_path / name)[0].astype(np.float32), points)
    claim_points(tmp_path / name)


def test_points_replace_no_other_kind_of_file(tmp_path):
    np.save(tmp_path / "csi.npy", np.ones((5, 2, 2), complex))
    np.save(tmp_path / "true_positions.npy", np.ones((5, 2), np.float32))
    (tmp_path / "survey.csv").write_text("time,x,y\n1,2,3\n")
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="--overwrite"):
            claim_points(path)


@given(st.lists(st.integers(0, 19), min_size=1, unique=True))
def test_sorted_or_thinned_points_find_their_rows(tmp_path_factory, kept):
    path, t = tmp_path_factory.mktemp("points") / "p.csv", 1.7e9 + np.arange(20) / 7
    points = np.arange(40.0).reshape(20, 2)
    write_points(path, points[kept], t[kept], np.ones(len(kept)), np.ones(len(kept)))
    expected = np.where(np.isin(np.arange(20), kept)[:, None], points, np.nan)
    np.testing.assert_array_equal(points_by_row(path, 20, t), expected)


def test_points_of_another_recording_are_refused(tmp_path):
    write_points(tmp_path / "p.csv", np.ones((5, 2)), 100 + np.arange(5.0), np.ones(5), np.ones(5))
    with pytest.raises(UserError, match="don't each name one row"):
        points_by_row(tmp_path / "p.csv", 5, np.arange(5.0))


def write(path, content):
    with atomic_write(path) as file:
        file.write(content)


@pytest.mark.parametrize("existing", ["refuse", "resume"])
def test_of_two_jobs_the_second_replaces_nothing_and_loses_nothing(tmp_path, existing):
    path = tmp_path / "a.chart"
    if existing == "resume":
        path.write_bytes(b"old")
    first, second = Output(path, existing), Output(path, existing)
    write(first, b"early")
    write(first, b"first")
    with pytest.raises(UserError, match=r"a\.chart was written after this job began.*a\.1\.chart"):
        write(second, b"second")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "a.chart": b"first",
        "a.1.chart": b"second",
    }


def test_a_job_that_may_overwrite_does(tmp_path):
    output = Output(tmp_path / "a", "overwrite")
    write(tmp_path / "a", b"first")
    write(output, b"second")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"second"]


def test_a_transmitters_name_stays_text_in_a_csv(tmp_path):
    names = np.array(["=1+1", "a,b\n", "0a:ee:f5", "-Küche"])
    write_points(tmp_path / "p.csv", np.eye(4, 2), np.arange(4.0), np.ones(4), np.full(4, np.inf), names)
    lines = (tmp_path / "p.csv").read_text("utf-8").splitlines()
    assert [line.split(",")[5] for line in lines] == ["transmitter", "_1_1", "a_b_", "0a:ee:f5", "_Küche"]
    assert (read_points(tmp_path / "p.csv")[0] == np.eye(4, 2)).all()

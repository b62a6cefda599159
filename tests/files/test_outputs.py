import os

import numpy as np
import pytest

from relaychart.errors import UserError
from relaychart.files.outputs import Output, atomic_write, claim
from relaychart.files.points import claim_points, read_points, write_points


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
    write_points(tmp_path / name, points, 1.7e9 + np.arange(5), np.ones(5))
    np.testing.assert_array_equal(read_points(tmp_path / name).astype(np.float32), points)
    claim_points(tmp_path / name)


def test_points_replace_no_other_kind_of_file(tmp_path):
    np.save(tmp_path / "csi.npy", np.ones((5, 2, 2), complex))
    (tmp_path / "survey.csv").write_text("time,x,y\n1,2,3\n")
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="--overwrite"):
            claim_points(path)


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

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relaychart.errors import UserError
from relaychart.files.site import read_site
from relaychart.sim.site import SITES
from relaychart.sim.site.survey import described
from support.csi_files import site_description

PAIR = {"location": [0, 5, 2], "azimuth": 0, "assignments": [0, 1]}
GOOD = {"frequency": 915e6, "bandwidth": 20e6, "antennas": [PAIR]}


def read(folder, site, encoding="utf-8"):
    (folder / "site.json").write_text(site if isinstance(site, str) else json.dumps(site), encoding)
    return read_site(folder / "site.json")


@given(
    st.sampled_from(["office", "lab"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([str, str.title]),
)
def test_a_typed_site_is_the_simulated_one(tmp_path_factory, name, encoding, case):
    site = SITES[name]
    found = read(tmp_path_factory.mktemp("site"), case(json.dumps(site_description(site))), encoding)
    assert found.xyz == pytest.approx(described(site).xyz) and (found.groups == site.groups).all()
    assert found.facing == pytest.approx(site.facing) and found.height == site.height
    assert found.frequencies(32) == pytest.approx(site.frequencies)


def test_the_layout_of_a_dichasus_spec(tmp_path):
    array = {
        "name": "A",
        "type": "array",
        "spacingX": 0.1,
        "spacingY": 0.2,
        "location": [1, 2, 3],
        "direction": [0, 2, 0],
    }
    spec = GOOD | {"year": 2023, "photos": [], "antennas": [array | {"assignments": [[3, 0], [1, 2]]}]}
    # It looks north, so someone who faces it has the west on their right.
    expected = [[0.95, 2, 3.1], [1.05, 2, 2.9], [0.95, 2, 2.9], [1.05, 2, 3.1]]
    assert read(tmp_path, spec).xyz == pytest.approx(np.array(expected))


def test_a_floor_plan_lies_beside_the_file_and_is_white_where_it_is_clear(tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [9, 9, 9, 255]]])).save(tmp_path / "plan.png")
    plan = read(tmp_path, GOOD | {"floor_plan": {"image": "plan.png", "extent": [0, 14, 0, 10]}}).plan
    assert plan.image.tolist() == [[[255] * 3, [9] * 3]] and plan.extent == (0, 14, 0, 10)


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ('{"frequency": 915e6,\n}', "line 2"),
        ([], "JSON object"),
        (GOOD | {"frequency": 915}, "in Hz"),
        (GOOD | {"bandwidth": 20}, "in Hz"),
        (GOOD | {"frequency": "915 MHz"}, "no unit"),
        (GOOD | {"heigth": 1}, "did you mean 'height'"),
        (GOOD | {"antennas": [PAIR, PAIR]}, "from 0 to 3 once"),
        (GOOD | {"antennas": [PAIR | {"location": [0, 5]}]}, "array 1: location must be 3 numbers"),
        (GOOD | {"antennas": [PAIR | {"azimuth": None}]}, "needs an azimuth"),
        (GOOD | {"antennas": [PAIR | {"assignments": [[0, 1], [2]]}]}, "rows of numbers"),
        (GOOD | {"floor_plan": {"image": "site.json", "extent": [0, 1, 0, 1]}}, "PNG or JPEG"),
        (GOOD | {"floor_plan": {"image": "a.png", "extent": [0, 0, 14, 10]}}, "west, east"),
    ],
)
def test_a_mistake_is_named(tmp_path, site, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, site)

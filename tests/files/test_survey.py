import numpy as np
import pytest

from relaychart.errors import UserError
from relaychart.files.points import read_points
from relaychart.files.survey import read_survey


def survey(tmp_path, text, encoding="utf-8"):
    (tmp_path / "s.csv").write_bytes(text.encode(encoding))
    return read_survey(tmp_path / "s.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "time,x,y\n10,1.5,-2\n3600.5,1234.25,4\n",
        "10, 1.5, -2\r\n3600.5, 1234.25, 4",
        "  10   1.5  -2\n3600.5 1234.25 4\n",
        "t,x,y\ns,cm,-\n10,150,-2\n3600.5,123425,4\n",
        "10;1,5;-2\n3600,5;1234,25;4\n",
        "sep=;\nRunde im Büro;;\n;;\nTime (s);X [m];Y_m\n10;1,5;-2\n;;\n3.600,5;1.234,25;4\n",
        'place,y,x,t\n"café, door",-2,1.5,10\nunvisited,,,20\ndesk,4,"1,234.25",3600.5\n',
        "# time\tx (cm)\ty (mm)\n0:00:10\t150\t-2000\n# the desk\n1:00:00.5\t123425\t4e3\n",
        "time,x,y\n1970-01-01T01:00:10+01:00,1.5,-2\n1970-01-01 01:00:00.500Z,1234.25,4\n",
    ],
)
def test_as_people_type_and_spreadsheets_save(tmp_path, text, encoding):
    found = survey(tmp_path, text, encoding)
    np.testing.assert_allclose(np.c_[found.t, found.pos], [[10, 1.5, -2], [3600.5, 1234.25, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t;x;y\n1;1,234;2\n", "line 2: 1,234 may be"),
        ("time;x;y\n0.0;1,234;2,500\n", "line 2: 1,234 may be"),
        ("time,lon,lat\n0,9.1,48.7\n", "longitude and latitude"),
        ("t,x,y\n0,9.1001,48.7\n9,9.1004,48.7002\n20,9.1,48.7005\n", "degrees of longitude"),
        ("t;x;y\n1;1,5;2.5\n", "line 2: '1,5' is not a number"),
        ("t,x,y\n1,1,5,2,5\n", "line 2.*more cells"),
        ("t,x,y\n\n12:30,1,2\n", "line 3: the time '12:30' is ambiguous"),
        ("t,x,y\n2024-05-17 09:30:00,1,2\n", "its zone"),
        ("t,x,y\n#N/A,1,2\n", "line 2: '#N/A' is not"),
        ("t,x,y\n1,2,\n", "line 2: an empty cell"),
        ("t,x (px),y\n1,2,3\n", "the unit of"),
        ("1,1,5,2,5\n", "needs a header"),
        ("t,x,y\n", "no line with"),
        ("", "needs a header"),
    ],
)
def test_doubt_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        survey(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_typographic_minus_is_a_minus(tmp_path, encoding):
    assert survey(tmp_path, "t,x,y\n1,\u22122,3\n", encoding).pos.tolist() == [[-2, 3]]


@pytest.mark.parametrize(
    "text",
    [
        "time,x,y,match,radius\n0.5,1.25,-2,0.9,1\n1.5,nan,nan,0,inf\n",
        '"Time";"X";"Y";"Match"\r\n"0,5";"1,25";"-2";"0,9"\r\n;;;\r\n"1,5";;;"0"\r\n',
        "Monday's walk\n\n\tx\ty\ttime\n0\t1.25\t-2\t0.5\n1\tNaN\tNaN\t1.5\n",
    ],
)
def test_points_are_read_as_surveys_are(tmp_path, text):
    (tmp_path / "p.csv").write_text(text)
    points, t = read_points(tmp_path / "p.csv")
    np.testing.assert_array_equal(np.c_[t, points], [[0.5, 1.25, -2], [1.5, np.nan, np.nan]])


def test_each_point_lands_on_the_nearest_usable_row(tmp_path):
    t, usable = np.array([3.0, 2.0, 1.0, 0.0]), np.array([True, False, True, True])
    known = survey(tmp_path, "t,x,y,z\n2.1,1,2,3\n0.2,4,5,6\n").known(t, usable)
    np.testing.assert_array_equal(known, [[1, 2, 3], [np.nan] * 3, [np.nan] * 3, [4, 5, 6]])


@pytest.mark.parametrize(
    ("lines", "segments", "message"),
    [
        ("99,1,2", None, "line 2.*runs from 0 to 3"),
        ("1,1,2", np.array([0, 0, 1, 1]), "more than one recording"),
        ("1,1,2\n1.1,5,5", None, "line 3.*another position"),
    ],
)
def test_a_point_that_fits_no_single_row_is_refused(tmp_path, lines, segments, message):
    with pytest.raises(UserError, match=message):
        survey(tmp_path, f"t,x,y\n{lines}").known(np.array([0.0, 3, 1, 2]), np.ones(4, bool), segments)

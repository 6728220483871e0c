import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import assert_same, painted, parse, restored, stream_of, written
from shapes import save

import pcodec
from pcodec.errors import FormatError
from pcodec.formats import parsing

XYZ = [[1289.15, 4320.61, 170.76], [1290.64, 4321.84, -170.5], [1291.125, 4322, 0.75]]
BODY = "1289.15,4320.61,170.76,10\n1290.64,4321.84,-170.5,1200\n1291.125,4322,0.75,30\n"
CSV = "x,y,z,intensity\n" + BODY
GERMAN = CSV.replace(",", ";").replace(".", ",")


def quoted(text, delimiter):
    return "".join(",".join(f'"{cell}"' for cell in line.split(delimiter)) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        *(CSV.replace(",", separator) for separator in (",", ", ", ";", "|", "\t", "\t\t", " ", "   ", " \t")),
        *(CSV.replace("\n", end) for end in ("\r\n", "\r", "\n\n", " \n", ",\n", ",,,\n", "\n,,,\n")),
        *(GERMAN.replace(";", separator) for separator in (";", "\t", " ")),
        *(title + CSV for title in ("\ufeff", "Survey 7 of 12, north\n\n", "sep=,\n", "# 1 2 3\n", "Höhe,,,\n,,,\n")),
        *(names + "\n" + BODY for names in ("//X,Y,Z,Intensity", "# x y z intensity", "x,y,z,intensity\nm,m,m,-")),
        "Easting (m),Northing (m),Elevation (m),INTENSITY\n" + BODY,
        quoted(CSV, ","),
        quoted(GERMAN, ";"),
        CSV.rstrip(),
        CSV + "\x1a",
        CSV.replace("170.76", "+1.7076E+02").replace("0.75", ".75"),
        ("Höhe\n" + CSV).encode("cp1252"),
    ],
)
def test_tables_as_people_save_them_give_the_same_cloud_and_come_back(text):
    cloud = parse(text, "a.csv")
    assert cloud.xyz.tolist() == XYZ
    assert [(name.lower(), own.tolist()) for name, own in cloud.fields.items()] == [("intensity", [10, 1200, 30])]
    assert_same(parse(written(cloud.stream(), "csv")[0], "a.csv"), cloud)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV[:-9], "line 4 has 2 values, not 4"),
        (CSV + "1,2,3,4,5\n", "line 5 has 5 values, not 4"),
        (CSV.replace("1290.64", "#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
        (CSV.replace("1289.15", "#N/A"), "line 2: '#N/A' is not a number"),
        (BODY.replace("1289.15", "about 5"), "line 1: 'about 5' is not a number"),
        (CSV.replace("1200", '"1,200"'), "both commas and points"),
        ("1.289,15;4.320,61;170,76\n1,5;2,5;3,5\n", "line 1: .* both commas and points"),
        ("1\xa0289.15\t4\xa0320.61\t170.76\n", "spaces within its numbers|is not a number"),
        ("1 289.15\t4 320.61\t170.76\n", "spaces within its numbers"),
        ("x,y,z\n1,5,2,5,3,5\n", "3 names, and the first line 6 values; are there commas within"),
        (CSV.replace("z,", "depth,"), "no column is named z"),
        ("1,500,500,12,TREE\n", "needs a line of names"),
        ("x,y,z,confidence\n1,2,3,high\n", "'high' is not a number"),  # the lossy modes would average it
        ("1 2\n3 4\n", "a point needs 3"),
        ("Dear all,\nthe scan follows.\n", "no line holds three numbers"),
        (CSV.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line_and_cause(text, cause):
    with pytest.raises(FormatError, match=f"^a.csv: .*({cause})"):
        pcodec.read(save("a.csv", text))


def test_lines_are_counted_across_pieces(monkeypatch):
    monkeypatch.setattr(parsing, "CHUNK_BYTES", 100)
    assert len(parse(CSV + BODY * 40, "a.csv")) == 123
    with pytest.raises(FormatError, match="line 125: 'oops'"):
        parse(CSV + BODY * 40 + "1,2,oops,4\n", "a.csv")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("missing", ["", "NA", "nan"])
def test_a_missing_value_is_nan_and_shifts_nothing(separator, missing):
    cloud = parse(CSV.replace("4320.61", missing).replace("1200", missing).replace(",", separator), "a.txt")
    assert np.array_equal(cloud.xyz[0], [1289.15, np.nan, 170.76], equal_nan=True)
    assert np.array_equal(cloud.fields["intensity"], [10, np.nan, 30], equal_nan=True)


def test_columns_are_found_by_name():
    cloud = parse(",z,y,x\n0,3,2,1\n", "a.csv")
    assert (cloud.xyz.tolist(), list(cloud.fields)) == ([[1, 2, 3]], ["column1"])


def test_words_long_integers_titles_and_spelling_come_back():
    text = 'Plot 7\nid;x;y;z;time\n"oak; 1.5, old";1,5;-0,0;3,25;1700000000000000001\n'
    text += '"#2";4,5;5,5;6,5;1700000000000000002\n'
    assert restored(text, "a.csv").decode() == text
    assert parse(text, "a.csv").fields["id"].tolist() == [0, 1]
    assert written(stream_of(text, "a.csv"), "ply")[1] == ["the titles", "the words of id, which is numbered instead"]


def test_words_stay_with_their_points_in_the_default_mode():
    rows = "".join(f"{x},{y},{z},{'roof' if z > 0 else 'cellar'}\n" for x, y, z in painted().xyz)
    cloud = pcodec.decompress(pcodec.compress(parse("x,y,z,part\n" + rows, "a.csv")))
    lines = written(cloud.stream(), "csv")[0].splitlines()[1:]
    assert {line.split(b",")[3] for line, z in zip(lines, cloud.xyz[:, 2], strict=True) if z > 0.3} == {b"roof"}


def test_comments_among_the_points_are_named_as_lost():
    stream = stream_of("1 2 3\n# the second pass\n4 5 6\n", "a.xyz")
    assert (stream.schema.points.rows, stream.losses) == (2, ["the comments among the points"])


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("a.xyz", "red green blue", "red green blue"),
        ("a.txt", "nx ny nz label", "nx ny nz column7"),
        ("a.asc", "red green blue nx ny nz", "red green blue nx ny nz"),
        ("a.xyz", "label label label", "column4 column5 column6"),
        ("a.pts", "intensity red green blue", "intensity red green blue"),
        ("a.xyzrgb", "nx ny nz", "red green blue"),
    ],
)
def test_unnamed_columns_are_colours_or_normals_only_where_they_can_be_little_else(name, columns, expected):
    cloud = painted()
    np.savetxt(name, np.column_stack([cloud.xyz, *(cloud.fields[own] for own in columns.split())]))
    assert list(pcodec.read(name).fields) == expected.split()


def test_pts_counts_are_checked_for_each_scan():
    assert len(parse("1\n1 2 3\n2\n4 5 6\n7 8 9\n", "a.pts")) == 3
    for count, cause in ((3, "cut short"), (1, "holds more than its count")):
        with pytest.raises(FormatError, match=f"{cause}.* declares {count} points, and has 2"):
            parse(f"{count}\n1 2 3\n4 5 6\n", "a.pts")


def test_an_empty_pts_file_comes_back():
    assert restored("0\n", "a.pts") == b"0\n"


def test_a_name_from_another_format_is_no_formula():
    cloud = pcodec.Cloud(np.array(XYZ), {"=1+1": np.zeros(3), "a,b": np.zeros(3)})
    assert written(cloud.stream(), "csv")[0].startswith(b'x,y,z,\'=1+1,"a,b"\n')


@given(arrays("f8", (5, 3)), st.sampled_from(["xyz", "csv"]))
def test_any_double_is_written_so_that_it_reads_back(xyz, format):
    back = parse(written(pcodec.Cloud(xyz).stream(), format)[0], f"a.{format}").xyz
    assert np.array_equal(back, xyz, equal_nan=True)
    assert (np.signbit(back) == np.signbit(xyz)).all()


@given(
    st.lists(st.floats().map(repr) | st.integers().map(str) | st.sampled_from(["-0", "0e-0", "1e999", "007", "+.5"]))
)
def test_numbers_are_parsed_as_python_parses_them(words):
    assert parsing.numbers(" ".join(words)).tobytes() == np.array(list(map(float, words))).tobytes()

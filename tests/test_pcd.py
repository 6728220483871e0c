import pytest
from samples import parse, pcd, pcd_records, restored, stream_of

from pcodec.errors import FormatError

ENCODINGS = ("ascii", "binary", "binary_compressed")
RECORDS = pcd_records()
TEXT = pcd(RECORDS, "ascii").decode()


def assert_records(cloud):
    assert cloud.xyz.T.tolist() == [RECORDS[axis].tolist() for axis in "xyz"]
    assert {name: own.tolist() for name, own in cloud.fields.items()} == {
        name: RECORDS[name].tolist() for name in ("rgb", "hist")
    }


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_encoding_comes_back_with_its_comments_rows_and_viewpoint(encoding):
    back = restored(b"# by hand\n" + pcd(RECORDS, encoding, 2), "a.pcd")
    assert_records(parse(back))
    for line in ("# by hand", "WIDTH 3", "HEIGHT 2", "VIEWPOINT 1 2 3 1 0 0 0", f"DATA {encoding}"):
        assert f"\n{line}\n".encode() in back


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", " \n\n"),
        TEXT.lower(),
        "\ufeff" + TEXT.rstrip(),
        TEXT.replace("VERSION .7\n", "").replace("WIDTH 6\nHEIGHT 1\n", ""),
        pcd(RECORDS) + bytes(4096),
    ],
)
def test_files_as_people_save_them_give_the_same_cloud(text):
    assert_records(parse(text))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_cloud_may_be_empty(encoding):
    header = pcd(RECORDS[:0]).replace(b"binary", encoding.encode())
    assert stream_of(restored(header, "a.pcd")).schema.points.rows == 0


@pytest.mark.parametrize("encoding", ENCODINGS[1:])
def test_a_file_cut_anywhere_is_refused(encoding):
    data = pcd(RECORDS, encoding)
    for length in range(len(data)):
        with pytest.raises(FormatError):
            parse(data[:length], "a.pcd")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("POINTS 6", "POINTS 7", "7 POINTS, but a WIDTH of 6"),
        ("SIZE 4 ", "SIZE ", "differ in length"),
        ("SIZE 4 ", "SIZE 3 ", "no number"),
        ("FIELDS x", "FIELDS w", "no fields x, y and z"),
        ("ascii", "lz4", "'lz4'"),
        (" 11 12 13\n", " 11\n", "cut short"),
        (" 11 12 13\n", " 11 12 13.5\n", "13.5, which is not a whole int16"),
    ],
)
def test_broken_files_are_refused_with_their_cause(old, new, cause):
    with pytest.raises(FormatError, match=cause):
        parse(TEXT.replace(old, new))

"""A JSON file is read as its type, or refused with its name, the cause and the cure."""

import json

import msgspec
import pytest

from compiler_opt.support import errors, storage


class Sample(msgspec.Struct):
    name: str
    sizes: tuple[int, ...] = ()


TEXT = '{\n"name": "größe",\n"sizes": [1, 2]\n}\n'


@pytest.mark.parametrize(
    "content", [TEXT.encode(), TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n").encode()]
)
def test_utf_8_is_read_however_it_was_saved(content, tmp_path):
    storage.write(tmp_path / "a.json", content)
    assert storage.read_as(tmp_path / "a.json", Sample, "Mend it.") == Sample("größe", (1, 2))


def test_a_file_name_that_is_not_utf_8_comes_back(tmp_path):
    storage.write_json(tmp_path / "a.json", {"name": "gr\udcf6\udcdfe.c"})
    assert storage.read_as(tmp_path / "a.json", Sample, "").name == "gr\udcf6\udcdfe.c"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TEXT.encode("utf-16"), "save the file as UTF-8"),
        (TEXT.encode("utf-16-le"), "save the file as UTF-8"),
        (TEXT.encode("latin-1"), "save the file as UTF-8"),
        (TEXT.replace("2", '"2"').encode(), r"got `str` - at `\$.sizes\[1\]`.*Mend it"),
        (b"{}", "missing required field `name`.*Mend it"),
        (json.dumps({"\udcf6": 1}).encode(), "Mend it"),
        (b"<html>", "not JSON.*Mend it"),
    ],
)
def test_anything_else_is_refused(content, said, tmp_path):
    storage.write(tmp_path / "a.json", content)
    with pytest.raises(errors.InputError, match=f"a.json.*{said}"):
        storage.read_as(tmp_path / "a.json", Sample, "Mend it.")

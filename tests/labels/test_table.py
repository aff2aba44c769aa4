import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from compiler_opt.labels import runs, table
from compiler_opt.policy import model
from compiler_opt.support import errors

ROWS = st.lists(
    st.tuples(st.text(), st.booleans(), st.floats(0, 1e6, width=32), st.integers(-(2**62), 2**62))
)


def labels_of(rows):
    records = [{"callee": name, "action": int(a), "bytes": won} for name, a, won, _ in rows]
    values = np.array([[feature] for *_, feature in rows], np.int64)
    return table.make(records, model.Observations(("cost",), values))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(ROWS)
def test_a_table_is_read_as_it_was_written(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "labels.parquet"
    table.write(path, labels_of(rows))
    found = table.read(path)
    assert found == labels_of(rows)
    assert table.observations(found, ["cost"]).values[:, 0].tolist() == [row[3] for row in rows]


def test_a_table_that_another_program_wrote_is_read(tmp_path):
    columns = {"action": [1, 0], "bytes": [3.0, 4.0], "cost": [7, 8], "note": ["a", "b"]}
    parquet.write_table(pa.table({**columns, "__index_level_0__": [4, 9]}), tmp_path / "t.parquet")
    found = table.read(tmp_path / "t.parquet")
    assert table.feature_names(found) == ("cost",)
    assert table.where(found, {"cost": [8]})["bytes"].to_pylist() == [4]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "not a table of labels"),
        (lambda path: path.write_text("action,bytes\n1,2\n"), "not a table of labels"),
        (lambda path: parquet.write_table(pa.table({"action": [1]}), path), "no bytes"),
        (
            lambda path: parquet.write_table(
                table.EMPTY.replace_schema_metadata({"compiler_opt.version": "99"}), path
            ),
            "Upgrade",
        ),
    ],
)
def test_a_bad_table_is_refused(damage, said, tmp_path):
    table.write(path := tmp_path / "t.parquet", labels_of([("f", True, 1.0, 1)]))
    damage(path)
    with pytest.raises(errors.InputError, match=f"t.parquet: .*{said}"):
        table.read(path)


def test_a_project_with_a_table_in_it_is_still_a_project(tmp_path):
    table.write(tmp_path / "t.parquet", table.EMPTY)
    (tmp_path / "_compiles").mkdir()
    assert runs.holds_labels(tmp_path)
    (tmp_path / "a.c").touch()
    assert not runs.holds_labels(tmp_path)

import csv
import datetime
import gzip
import io
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import ding
from ding import InputError
from ding.config.columns import read_columns
from ding.data.datasets import open_dataset
from ding.data.datasets.tables import csv_file, episode_ids, row_file, scan, sources
from ding.data.datasets.tables.sorting import sorted_order
from ding.envs import EnvSpec
from ding.utils.tree import tree_map

HEADER = ["store", "day", "stock", "region", "price", "order", "profit"]
ROWS = [
    ["b-7", 1, 1200, "north", 1.25, "hold", 0.5],
    ["b-7", 2, 30, "north", 1.125, "small", -2.0],
    ["b-7", 10, 4, "north", 0.5, "large", 3.0],
    ["b-10", 1, 7, "east", 2.0, "small", 1.5],
    ["b-10", 2, 8, "east", 2.5, "hold", 4.0],
]
COLUMNS = {
    "episode": "store",
    "time": "day",
    "observation": ["stock", "region", "price"],
    "action": "order",
    "reward": "profit",
}
NUMERIC = {"episode": "id", "observation": "x", "action": "a", "reward": "r"}


def text(rows=ROWS, header=HEADER, **options):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | options).writerows([header, *rows])
    return stream.getvalue()


def saved(content, name="log.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def frame(rows=ROWS):
    return pa.table(dict(zip(HEADER, map(list, zip(*rows)))))


def parquet(table, name="log.parquet", **options):
    pq.write_table(table, name, **options)
    return name


def contents(source, **columns):
    with ding.load_dataset(source, COLUMNS | columns) as dataset:
        table = dataset.spec.table
        return tree_map(np.ndarray.tolist, dataset.read()), table.categories, table.labels, dataset.checksum


def changed(row, column, value, rows=ROWS):
    rows = [list(each) for each in rows]
    rows[row][HEADER.index(column)] = value
    return rows


def numeric(actions, spec=None, **columns):
    count = len(actions)
    table = {"id": [0] * count, "x": np.arange(count), "a": actions, "r": np.ones(count)}
    return open_dataset(table, spec, read_columns(NUMERIC | columns))


def test_a_table_becomes_episodes():
    dataset = ding.load_dataset(saved(text()), COLUMNS)
    assert (len(dataset), dataset.returns.tolist(), dataset.action_space) == (5, [1.5, 5.5], spaces.Discrete(3))
    assert dataset.spec.table.categories == {"region": ["east", "north"]}
    assert dataset.spec.table.labels == {"order": ["hold", "large", "small"]}
    rows = dataset.episode(0)
    assert rows["obs"]["numbers"].tolist() == [[1200, 1.25], [30, 1.125], [4, 0.5], [4, 0.5]]
    assert rows["obs"]["categories"].tolist() == [[1]] * 4
    assert (rows["action"][:3].tolist(), rows["reward"].tolist()) == ([0, 2, 1], [0, 0.5, -2, 3])
    assert rows["terminal"].tolist() == rows["last"].tolist() == [False, False, False, True]


def with_commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


EXPORTS = {
    "shuffled": lambda: saved(text([ROWS[at] for at in (4, 2, 0, 3, 1)])),
    "semicolons": lambda: saved(text(delimiter=";")),
    "decimal commas": lambda: saved(text(with_commas(ROWS), delimiter=";")),
    "quoted decimal commas": lambda: saved(text(with_commas(ROWS))),
    "tabs": lambda: saved(text(delimiter="\t"), "log.tsv"),
    "byte-order mark": lambda: saved("\ufeff" + text(lineterminator="\r\n", quoting=csv.QUOTE_ALL)),
    "spare columns": lambda: saved(text([["", *row, 'a "note",\n;'] for row in ROWS], ["", *HEADER, ""])),
    "blank lines": lambda: saved("\n" + text().replace("\nb-10", "\n\n  \n,,,,,,\nb-10") + "\n\n"),
    "title": lambda: saved("sep=,\nOrders by store; 2024\n\n" + text()),
    "spaces and capitals": lambda: saved(text(header=[name.title() for name in HEADER]).replace(",", " , ")),
    "spaces before quotes": lambda: saved(text(quoting=csv.QUOTE_NONNUMERIC).replace(",", ", ")),
    "thousands": lambda: saved(text(changed(0, "stock", "1,200.0"))),
    "compressed": lambda: saved(gzip.compress(text().encode()), "log.csv.gz"),
    "parquet": lambda: parquet(frame(ROWS[::-1]), row_group_size=2),
    "parquet folder": lambda: [
        Path("log").mkdir(),
        parquet(frame(ROWS[::2]), "log/0.parquet"),
        parquet(frame(ROWS[1::2]), "log/1.parquet"),
        "log",
    ][-1],
    "arrow": lambda: frame().set_column(3, "region", frame()["region"].dictionary_encode()),
    "dict": lambda: frame().to_pydict(),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_table_as_people_export_it_gives_the_clean_result(export):
    assert contents(EXPORTS[export]()) == contents(saved(text(), "clean.csv"))


@pytest.mark.slow
def test_a_pandas_frame_with_an_index_and_spare_objects():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(ROWS, columns=HEADER).astype({"order": "category"}).assign(spare=[object()] * 5)
    assert contents(table.set_index(["store", "day"]).iloc[::-1]) == contents(saved(text()))


@pytest.mark.parametrize(
    ("times", "keys"),
    [
        (["2024-01-09", "2024-01-10", "2024-02-01"], {}),
        (["2024-01-01T12:00+02:00", "2024-01-01 11:00Z", "2024-01-02"], {}),
        (["09/02/2024", "10/02/2024", "01/03/2024"], {"time_format": "%d/%m/%Y"}),
        ([1_700_000_000_000_000_000 + tick for tick in range(3)], {}),
        (["09.02.2024", "10.02.2024", "01.03.2024"], {"time_format": "%d.%m.%Y"}),
        ([-0.5, 2, 10.5], {}),
    ],
)
def test_times_of_several_kinds_order_the_rows(times, keys):
    rows = [[row[0], times[at % 3], *row[2:]] for at, row in enumerate(ROWS)]
    assert contents(saved(text(rows[::-1])), **keys) == contents(frame())


def test_timestamps_and_ids_in_several_columns():
    days = [datetime.datetime(2024, 1, row[1]) for row in ROWS]
    table = (
        frame().set_column(1, "day", pa.array(days)).append_column("chain", pa.array([b"\xff" * 16] * 5, pa.binary(16)))
    )
    assert contents(table.take([4, 3, 2, 1, 0]), episode=["chain", "store"]) == contents(frame())


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (1, "stock", "", "the value is missing"),
        (1, "price", "NaN", "the value is missing"),
        (2, "profit", "n/a", "the value is missing"),
        (3, "region", "", "the value is missing"),
        (3, "store", " ", "the value is missing"),
        (4, "day", 1, "this step is repeated: row 6 has the same 'store' and 'day'"),
        (0, "stock", "1,200", "'1,200' is ambiguous"),
        (4, "price", "2,5", "'2,5' is ambiguous, since this table's decimal mark is '.'"),
        (4, "price", "$2", r"'\$2' is not a number"),
        (2, "stock", "few", "'few' is not a number"),
        (1, "region", "North.", "'North.' looks like another spelling of 'north'"),
        (2, "profit", "inf", "'inf' is not finite"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row_and_column(row, column, value, message):
    lines = text(changed(row, column, value)).splitlines()
    with pytest.raises(InputError, match=f"log.csv: row {row + 3}, column '{column}': {message}"):
        contents(saved("\n".join([lines[0], "", *lines[1:]])))


@pytest.mark.parametrize("value", [None, float("nan")])
def test_a_missing_value_in_parquet_is_refused(value):
    with pytest.raises(InputError, match=r"log\.parquet: row 3, column 'price': the value is missing"):
        contents(parquet(frame(changed(3, "price", value))))


def test_a_number_that_could_be_either_needs_the_decimal_mark():
    file = saved("id;x;a;r\n1;7;0;1\n1;1.200;1;1\n")
    with pytest.raises(InputError, match=r"row 3, column 'x': '1.200' is ambiguous.*columns.decimal"):
        ding.load_dataset(file, NUMERIC)
    read = [ding.load_dataset(file, NUMERIC | {"decimal": mark}).read()["obs"][1, 0] for mark in ".,"]
    assert read == pytest.approx([1.2, 1200])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (text([]), "holds no rows"),
        (text().replace("price", "prize"), "has no column 'price'.*the nearest is 'prize'"),
        (text([[*row, 0] for row in ROWS], [*HEADER, "stock"]), "has 2 columns named 'stock'"),
        (text().replace("1.125", "1,125"), "row 3 has 8 cells, but the header has 7"),
        (text([[*row, "-"] for row in ROWS], [*HEADER, "note"]).replace("0,-", '0,"oops'), "row 3 has a quote that is"),
        (text()[:-12], "row 6 has 5 cells"),
        (text().replace("east", "öst").encode("cp1252"), "row 5 is not utf-8 text.*encoding"),
        (text().encode("utf-16"), "its header is not utf-8 text"),
        (text([[row[0], f"0{at + 1}/02/2024", *row[2:]] for at, row in enumerate(ROWS)]), "row 2.*time_format"),
    ],
)
def test_a_bad_file_is_refused(content, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        contents(saved(content))


def test_a_column_with_units_is_not_taken_for_categories():
    with pytest.raises(InputError, match="row 2, column 'x': '4 kg' is not a number"):
        ding.load_dataset(saved("id,x,a,r\n1,4 kg,0,1\n1,5 kg,1,1\n"), NUMERIC)


def test_an_accent_may_be_a_character_of_its_own():
    assert numeric(["s\u00fcd", "su\u0308d", "nord"]).spec.table.labels == {"a": ["nord", "s\u00fcd"]}


def test_other_encodings_and_a_cut_off_parquet_file():
    assert contents(saved(text().encode("utf-16")), encoding="utf-16") == contents(frame())
    with pytest.raises(InputError, match="cut off"):
        contents(saved(Path(parquet(frame())).read_bytes()[:-20], "log.parquet"))
    with pytest.raises(InputError, match="has to say what its columns hold"):
        ding.load_dataset("log.csv")


def test_an_episode_that_is_not_terminal_ends_in_a_time_limit():
    def load(flags):
        rows = [[*row, flag] for row, flag in zip(ROWS, flags)]
        return ding.load_dataset(saved(text(rows, [*HEADER, "done"])), COLUMNS | {"terminal": "done"})

    rows = load(["no", 0, "FALSE", 0, "True"]).read()
    assert rows["reward"].tolist() == [0, 0.5, -2, 0, 1.5, 4]
    assert (np.flatnonzero(rows["last"]).tolist(), np.flatnonzero(rows["terminal"]).tolist()) == ([2, 5], [5])
    with pytest.raises(InputError, match="row 3, column 'done': the episode ends here, but has later rows"):
        load([0, 1, 0, 0, 1])


@pytest.mark.parametrize(
    ("actions", "keys", "space"),
    [
        ([1, 3, 3], {}, spaces.Discrete(4)),
        (["1.0", "3.0", "3"], {}, spaces.Discrete(4)),
        ([10, 500, 10], {"categories": {"a": []}}, spaces.Discrete(2)),
        (["0%", "10%", "5%"], {}, spaces.Discrete(3)),
        ([9.99, 4.99], {"categories": {"a": [4.99, 9.99, 14.99]}}, spaces.Discrete(3)),
        ([2.5, 4.0], {}, spaces.Box(2.5, 4.0, (1,))),
        ([1, 3], {"action_range": [0, 10]}, spaces.Box(0, 10, (1,))),
        (np.array([[0.5, 0], [0, -0.5]]), {}, spaces.Box(-1, 1, (2,))),
    ],
)
def test_the_action_space_is_guessed_without_an_env(actions, keys, space):
    assert numeric(actions, **keys).action_space == space


def test_a_reward_among_the_features_gets_a_warning(logged):
    contents(saved(text()))
    assert not logged
    contents(saved(text()), observation=["stock", "profit"])
    assert ["'profit' is in the observation" in message for message in logged] == [True]


def test_with_an_env_actions_keep_its_numbers(logged):
    spec = EnvSpec(spaces.Box(0, 9, (1,)), spaces.Discrete(6, start=1))
    assert numeric([2, 4], spec).read()["action"][:2].tolist() == [2, 4]
    with pytest.raises(InputError, match=r"row 1, column 'a': 7 is not in Discrete\(6, start=1\)"):
        numeric([2, 7], spec)
    assert numeric(["c", "a"], spec, categories={"a": list("fedcba")}).read()["action"][:2].tolist() == [4, 6]
    with pytest.raises(InputError, match=r"has 2 values.*list them in the env's order"):
        numeric(["c", "a"], spec)
    assert not logged
    numeric(list("abcdef"), spec)
    assert "'a' is 0, 'b' is 1" in logged[-1]
    with pytest.raises(InputError, match=r"observation gives 1 numbers, but Box.* takes 2"):
        numeric([0, 1], EnvSpec(spaces.Box(0, 9, (2,)), spaces.Discrete(2)))


def test_masks_are_matched_to_labels_by_name():
    allowed = {"can_small": [1, 1, 0, 1, 0], "can_hold": [1] * 5, "can_large": [0, 0, 1, 0, 0]}
    dataset = ding.load_dataset(frame().to_pydict() | allowed, COLUMNS | {"action_mask": list(allowed)})
    assert dataset.spec.masked and dataset.spec.table.labels == {"order": ["small", "hold", "large"]}
    assert dataset.episode(0)["action_mask"][:3].tolist() == [[1, 1, 0], [1, 1, 0], [0, 1, 1]]
    with pytest.raises(InputError, match="row 2, column 'order': this row's mask forbids its action"):
        contents(frame().to_pydict() | allowed | {"can_large": [0] * 5}, action_mask=list(allowed))


def test_dict_observations_and_dropped_fields():
    grouped = COLUMNS | {"observation": {"shelf": ["stock", "price"], "place": "region"}}
    dataset = ding.load_dataset(frame(), grouped)
    assert tree_map(np.ndarray.tolist, dataset.read(1, 2)["obs"]) == {"place": [1], "shelf": [[30, 1.125]]}
    assert tree_map(np.shape, ding.load_dataset(frame(), grouped, ["place", "price"]).read()["obs"]) == {
        "shelf": (7, 1)
    }
    by_name = spaces.Dict(stock=spaces.Box(0, 9999, (1,)), region=spaces.Discrete(2), price=spaces.Box(0, 9, ()))
    dataset = open_dataset(frame(), EnvSpec(by_name, spaces.Discrete(3)), read_columns(COLUMNS))
    assert tree_map(np.ndarray.tolist, dataset.read(1, 2)["obs"]) == {"price": [1.125], "region": [1], "stock": [[30]]}
    with pytest.raises(InputError, match="unknown field 'stok'; the nearest is 'stock'"):
        ding.load_dataset(frame(), COLUMNS, ["stok"])


def test_several_tables_share_their_categories_but_not_their_episodes():
    later = [["b-7", *row[1:]] for row in ROWS[3:]]
    assert contents([saved(text(ROWS[:3])), parquet(frame(later))]) == contents(frame())


def test_a_table_for_a_trained_agent_is_read_by_its_columns_and_categories():
    trained = ding.load_dataset(frame(), COLUMNS).spec
    rows = open_dataset(saved(text(ROWS[:2])), trained).read()
    assert (rows["obs"]["categories"][0].tolist(), rows["action"][:2].tolist()) == ([1], [0, 2])
    with pytest.raises(InputError, match="row 3, column 'region': 'west' is not among those that the agent was"):
        open_dataset(saved(text(changed(1, "region", "west"))), trained)
    with pytest.raises(InputError, match="but the agent was trained on"):
        open_dataset(frame(), trained, read_columns(COLUMNS | {"observation": ["stock", "day", "price"]}))
    with pytest.raises(InputError, match="the agent's has"):
        open_dataset(ding.write_dataset("part.hdf5", frame(ROWS[:3]), COLUMNS), trained)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_shuffled_table_of_many_blocks_is_sorted(monkeypatch, kind):
    rows = [[f"s{e}", t, 100 * e + t, f"r{e % 7}", 0.5, f"o{t % 4}", e] for e in range(40) for t in range(1 + e % 9)]
    expected = contents(frame(rows))
    assert [x for (x, _), last in zip(expected[0]["obs"]["numbers"], expected[0]["last"]) if not last] == [
        row[2] for row in rows
    ]
    sizes = [(row_file, "_BLOCK_BYTES", 300), (sources, "BATCH_ROWS", 17), (csv_file, "_BLOCK_BYTES", 400)]
    for module, name, size in [*sizes, (episode_ids, "_PENDING_ROWS", 20), (scan, "_BLOCK_ROWS", 11)]:
        monkeypatch.setattr(module, name, size)
    random.Random(0).shuffle(rows)
    assert contents(saved(text(rows)) if kind == "csv" else parquet(frame(rows))) == expected
    rows = changed(150, "price", None, rows)
    with pytest.raises(InputError, match=f"row {152 if kind == 'csv' else 150}, column 'price'"):
        contents(saved(text(rows)) if kind == "csv" else parquet(frame(rows)))


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(allow_nan=False), st.integers(-(2**63), 2**63 - 1)), min_size=1))
def test_rows_are_sorted_as_lexsort_does(rows):
    episode, real, whole = map(np.array, zip(*rows * 2))
    for keys in [episode, real, whole], [episode, whole], [episode]:
        assert sorted_order(keys).tolist() == np.lexsort(keys[::-1]).tolist()


def test_a_written_table_keeps_its_rows_and_its_names():
    written = ding.load_dataset(ding.write_dataset("log.hdf5", frame(), COLUMNS))
    rows, categories, labels, _ = contents(frame())
    assert tree_map(np.ndarray.tolist, written.read()) == rows
    assert (written.spec.table.categories, written.spec.table.labels) == (categories, labels)
    with pytest.raises(InputError, match="never overwritten"):
        ding.write_dataset("log.hdf5", frame(), COLUMNS)
    with pytest.raises(InputError, match="row 1, column 'stock'"):
        ding.write_dataset("bad.hdf5", [dict(zip(HEADER, row)) for row in changed(1, "stock", None)], COLUMNS)
    assert [file.name for file in Path().iterdir()] == ["log.hdf5"]

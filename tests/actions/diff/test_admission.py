import pytest

from tests.events import failing, gap_kinds

NARROW = "create view a as select id from s"
WIDE = "create view a as select id, x from s"


def test_a_drop_passes_an_edited_star_over_unknown_columns(diff):
    files = {
        "a": "create view a as select s.*, 1 as x from s",
        "b": "create view b as select * from a",
        "c": "create view c as select x from b",
    }
    without = "create view a as select s.* from s"
    assert failing(diff(files, a=without, b=files["b"] + " where id > 0")) == {"c"}
    assert failing(diff(files, a=without, b="create view b as select *, 2 as x from a")) == set()


@pytest.mark.parametrize("others", ["join other using (id)", "join other using (id) join more using (id)"])
@pytest.mark.parametrize(
    ("selected", "fails"), [("/* tidied */ x", True), ("x, 1 as one", True), ("other.x", False), ("id as x", False)]
)
def test_a_bare_name_does_not_pass_to_a_table_of_unknown_columns(diff, others, selected, fails):
    files = {"a": WIDE, "b": f"create view b as select x from a {others}"}
    assert bool(diff(files, a=NARROW, b=f"create view b as select {selected} from a {others}").jobs) == fails


@pytest.mark.parametrize(
    ("view", "selected", "fails"),
    [
        (NARROW, "*", True),
        ("create view a as select x, id from s", "*", True),
        (NARROW, "*, 0", False),
        (NARROW, "id, 0", False),
    ],
)
def test_an_edited_insert_still_counts_on_positions(diff, view, selected, fails):
    files = {"a": WIDE, "t": "create table t (id int, x int)", "load": "insert into t select * from a"}
    assert bool(diff(files, a=view, load=f"insert into t select {selected} from a where id > 0").jobs) == fails


def test_a_new_file_that_cannot_be_parsed_is_a_gap(diff):
    assert gap_kinds(diff({"a": WIDE}, z="create view z as select from from (")) == ["unparsed"]


@pytest.mark.parametrize("names", [[f"c{n:02}" for n in range(25)], ["net total", "a, b"]])
def test_every_bare_name_that_a_narrowed_star_may_have_given_is_listed(diff, names):
    listed = ", ".join(f'"{name}"' for name in names)
    files = {"a": "create view a as select * from s", "b": f"create view b as select {listed} from a, other"}
    assert {change.column for change in diff(files, a=NARROW).changes} >= set(names)

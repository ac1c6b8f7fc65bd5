"""Versioned state: an older version is migrated, and a newer one is left alone."""

import json
from pathlib import Path

import pytest

import tierkeep
from tierkeep.workspace import formats
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.formats import Format

FORMATS = {name: value for name, value in vars(formats).items() if isinstance(value, Format)}
MALFORMED = ["1", None, [1], 0, -1, 1.5]


def third_version(**options):
    migrations = {
        1: lambda stored: {**stored, "names": [stored["name"]]},
        2: lambda stored: {**stored, "count": len(stored["names"])},
    }
    return Format(3, migrations=migrations, **options)


def test_an_older_version_goes_through_each_later_migration():
    stored = {"v": 1, "name": "a"}
    assert third_version().upgrade(stored, "x") == {"v": 3, "name": "a", "names": ["a"], "count": 1}
    assert third_version().upgrade({"v": 2, "names": []}, "x") == {"v": 3, "names": [], "count": 0}
    assert stored == {"v": 1, "name": "a"}


def test_the_current_version_is_not_migrated():
    assert third_version().upgrade({"v": 3}, "x") == {"v": 3}


def test_content_without_a_version_counts_as_the_unversioned_one():
    assert third_version(unversioned=2).upgrade({"names": []}, "x")["count"] == 0


@pytest.mark.parametrize("malformed", ["newer", "damaged", "unchecked"])
def test_a_newer_version_is_refused_by_name(malformed):
    with pytest.raises(Refusal, match=r"The list is in format 4, which is newer.*Upgrade"):
        third_version(malformed=malformed).upgrade({"v": 4}, "The list")


@pytest.mark.parametrize("version", MALFORMED)
def test_by_default_a_malformed_version_is_left_for_a_newer_tierkeep(version):
    with pytest.raises(Refusal, match="newer"):
        third_version().upgrade({"v": version}, "x")


@pytest.mark.parametrize("stored", [{}, {"v": "1"}, {"v": [1]}])
def test_a_version_that_is_no_number_can_mean_damage_or_be_left_to_the_reader(stored):
    with pytest.raises(ValueError, match="no version"):
        third_version(malformed="damaged").upgrade(stored, "x")
    assert third_version(malformed="unchecked").upgrade(stored, "x") == stored


@pytest.mark.parametrize("stored", [None, [], {}, *({"v": v} for v in [4, *MALFORMED])])
def test_a_lenient_reader_skips_what_it_cannot_read(stored):
    assert third_version().upgrade_or_none(stored) is None


def test_derived_state_in_an_older_version_is_dropped():
    assert Format(2, derived=True).upgrade_or_none({"v": 1}) is None


def test_a_file_is_written_with_its_version_and_read_without_it(tmp_path):
    path = tmp_path / "state.json"
    Format(1).write(str(path), {"name": "a"})
    assert json.loads(path.read_text()) == {"v": 1, "name": "a"}
    assert third_version().read(str(path)) == {"name": "a", "names": ["a"], "count": 1}


def test_a_newer_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "state.json"
    path.write_text('{"v": 2}')
    with pytest.raises(Refusal, match=r"state\.json is in format 2"):
        Format(1).read(str(path))
    assert path.read_text() == '{"v": 2}'


def test_a_missing_or_damaged_file_reads_as_empty(tmp_path):
    path = tmp_path / "state.json"
    assert Format(1).read(str(path)) == {}
    path.write_text('{"v": 1, "na')
    assert Format(1).read(str(path)) == {}


@pytest.mark.parametrize(("text", "version"), [("12", 12), ("01", "01"), ("x" * 99, "x" * 20)])
def test_a_version_in_text_is_a_number_only_if_it_is_written_plainly(text, version):
    assert formats.parse_version(text) == version


def test_every_format_that_is_not_rebuilt_can_migrate_all_its_earlier_versions():
    for name, one in FORMATS.items():
        assert one.derived or all(map(one.can_read, range(1, one.version + 1))), name


def test_every_listed_format_is_in_use():
    paths = Path(tierkeep.__file__).parent.rglob("*.py")
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [name for name in FORMATS if f"formats.{name}" not in source] == []

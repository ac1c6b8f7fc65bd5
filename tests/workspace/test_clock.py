"""Dates and durations, in each form that a caller accepts."""

from datetime import date

import pytest

from tierkeep.workspace import clock


@pytest.mark.parametrize("text", ["2024-02-29T23:59:59-05:30", "2026-01-01T00:00:00+09:00"])
def test_the_fast_parser_of_stamps_agrees_with_the_general_one(text):
    assert clock.parse_stamp(text) == clock.parse(text) is not None


@pytest.mark.parametrize("text", ["2026-05-06", "2026/05/06", "May 6th, 2026", "6\xa0May 2026"])
def test_a_date_is_found_inside_a_sentence(text):
    assert clock.find_date(f"due {text}.") == (clock.parse("2026-05-06"), 4, 4 + len(text))


@pytest.mark.parametrize("text", ["2027-2-1", "**1st Feb 2027**", "February 1, 2027 (launch)"])
def test_a_day_is_read_whatever_its_punctuation(text):
    assert clock.parse_day(text) == date(2027, 2, 1)


@pytest.mark.parametrize("text", ["01/02/2027", "2027-02-30", "before 2027-02-01", ""])
def test_an_unclear_day_is_not_guessed(text):
    assert clock.parse_day(text) is None


def test_a_duration_is_a_count_and_a_unit():
    texts = ("45s", "30m", "12h", "3d", "2w")
    assert list(map(clock.parse_duration, texts)) == [45, 1800, 43_200, 259_200, 1_209_600]
    assert not clock.is_duration("45s", units="mhdw")


@pytest.mark.parametrize("text", ["", "m", "30", "1.5h", "-1d", "3y", "123456m"])
def test_any_other_text_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        clock.parse_duration(text)

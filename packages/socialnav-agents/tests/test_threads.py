"""A small batch runs on one thread, and the user's setting comes back."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from socialnav_agents.threads import map_on_threads, threads_for


def test_the_number_of_threads_is_restored_even_after_an_error():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with threads_for({"depth": torch.zeros(64, 64, 64)}):
            assert torch.get_num_threads() == 3
        with pytest.raises(ValueError, match=r"^1$"), threads_for(torch.zeros(1, 64, 64)):
            raise ValueError(torch.get_num_threads())
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


@given(st.integers(0, 100), st.integers(1, 40))
def test_each_row_is_mapped_once_in_slices_that_are_small_enough(length, most):
    found, before = [], torch.get_num_threads()
    map_on_threads(
        lambda rows: found.append(range(length)[rows]), length, most, torch.device("cpu")
    )
    assert sorted(row for rows in found for row in rows) == [*range(length)]
    assert all(0 < len(rows) <= most for rows in found)
    assert torch.get_num_threads() == before

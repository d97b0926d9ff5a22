"""A small batch runs on one thread, and the user's setting comes back."""

import pytest
import torch

from socialnav_agents.threads import threads_for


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

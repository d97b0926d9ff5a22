"""`socialnav play`, in a real terminal."""

import os
import select
import subprocess
import sys

import pytest

from socialnav_env import evaluate
from socialnav_env.cli import main

pty = pytest.importorskip("pty")


def test_keys_drive_the_robot_to_its_goal():
    (best,) = evaluate("social-oracle", num_episodes=1).episodes
    keys = {"0": " ", "1": "\x1b[A", "2": "a", "3": "D"}
    ours, theirs = pty.openpty()
    screen = os.environ | {"TERM": "xterm-256color", "COLUMNS": "90", "LINES": "24"}
    command = [sys.executable, "-m", "socialnav_env", "play"]
    game = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=screen)

    def read_until(text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([ours], [], [], 60)[0], seen[-500:]
            seen += os.read(ours, 2**16)
        return seen.decode(errors="replace")

    try:
        first = read_until("Q quits")
        assert "Find the chair" in first
        assert first.count("▀") > 1500
        os.write(ours, "".join(keys[action] for action in best["actions"]).encode())
        read_until(f"success, SPL {best['spl']:.2f}. Press N.")
        os.write(ours, b"n")
        read_until("Find the table")
        os.write(ours, b"q")
        read_until("Episode 0: success")
        assert game.wait(60) == 0
    finally:
        game.kill()


def test_playing_needs_a_terminal():
    with pytest.raises(SystemExit, match="needs a terminal"):
        main(["play"])

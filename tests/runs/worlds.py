"""Small environments and learners, which the tests also name as worlds.py:name."""

import os
import random
import time
from pathlib import Path

import pacframe


class Corridor:
    """Seeded and Markov. It lists no observations, and masks an action in every other cell."""

    spec = pacframe.Spec(["left", "right", "jump"], markov=True, return_range=(0, 1), name="corridor")

    def __init__(self, fail_at=None, failure=RuntimeError, tally=None):
        self.fail_at, self.failure, self.tally = fail_at, failure, tally
        self.dice, self.steps, self.resets = random.Random(7), 0, 0

    def reset(self, seed):
        if seed is not None:
            self.dice.seed(seed)
        self.cell, self.resets = self.dice.randrange(2), self.resets + 1
        return "cell", self.cell

    def mask(self):
        return [True, True, self.cell % 2 == 0]

    def step(self, action):
        if self.steps == self.fail_at:
            self.fail_at = None
            raise self.failure("the cable came loose")
        assert self.mask()[self.spec.actions.code(action)]
        self.steps += 1
        if self.tally:
            with Path(self.tally).open("a") as file:
                file.write(".")
        move = {"left": -1, "right": 1, "jump": 2}[action] if self.dice.random() < 0.7 else -1
        self.cell = max(0, self.cell + move)
        return ("cell", self.cell), float(self.cell > 4), self.cell > 4


class Deaf(Corridor):
    """Ignores its seed, so each copy plays the same episodes."""

    def reset(self, seed):
        return super().reset(None)


class Dying(Corridor):
    def step(self, action):
        os._exit(1)


class Broker:
    """Crashes on half of the publications after a connection. `tally` is a file that gets a letter a call."""

    def __init__(self, tally=None, delay=0.0, fail_at=None):
        self.dice, self.delay, self.fail_at, self.steps = (
            random.Random(os.getpid() if tally else 0),
            delay,
            fail_at,
            0,
        )
        self.tally = tally and os.open(tally, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def reset(self):
        self.connected = False
        if self.tally:
            os.write(self.tally, b"r")
        return "idle"

    def step(self, action):
        if self.steps == self.fail_at:
            raise ConnectionError("no answer")
        self.steps += 1
        if self.tally:
            os.write(self.tally, b"s")
        if self.delay:
            time.sleep(self.delay)
        if action == "publish" and self.connected and self.dice.random() < 0.5:
            return "broker crashed"
        self.connected = action == "connect" or (self.connected and action != "leave")
        return "connected" if self.connected else "idle"


def broker(**options):
    print("a device may print")
    return pacframe.black_box(Broker(**options), ["connect", "publish", "leave"], goal="crash")


class Counting:
    def learn(self, view):
        return pacframe.Model.from_counts(view.data.counts)


class Raising:
    def learn(self, view):
        raise ZeroDivisionError("=oops")


class Crashing:
    def learn(self, view):
        os._exit(1)


class Stalling(Counting):
    """The first process to meet a `gate` file writes its id beside it, and waits to be killed."""

    def learn(self, view):
        gate = Path(__file__).with_name("gate")
        try:
            stalled = gate.rename(gate.with_name(f"stalled-{os.getpid()}"))
        except FileNotFoundError:
            return super().learn(view)
        time.sleep(60)
        raise TimeoutError(stalled)

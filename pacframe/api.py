"""`learn`, `iterate` and `fit`. docs/reference.md lists their keywords."""

from collections import deque
from collections.abc import Generator
from typing import Any, Unpack

from pacframe.result import Result
from pacframe.running.driver import drive
from pacframe.running.setup import LiveKeywords, LogKeywords, live_run, log_run


def iterate(env: Any, **keywords: Unpack[LiveKeywords]) -> Generator[Result, None, None]:
    """As `learn`, but yields a result after every round. Bad input is refused at the call."""
    return drive(live_run(env, keywords))


def learn(env: Any, **keywords: Unpack[LiveKeywords]) -> Result:
    """Plays `env` until a policy is proven to be within ε of optimal, or the budget is spent."""
    return deque(iterate(env, **keywords), maxlen=1).pop()


def fit(log: Any, **keywords: Unpack[LogKeywords]) -> Result:
    """The policy with the best pessimistic value on a log: a path, a data frame or `Episodes`."""
    return deque(drive(log_run(log, keywords)), maxlen=1).pop()

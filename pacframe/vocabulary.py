"""The words in which components state what they need and what their bounds assume."""

from collections.abc import Iterable
from enum import StrEnum


def as_words(words: Iterable[str]) -> frozenset[str]:
    return frozenset([words] if isinstance(words, str) else words)


class Need(StrEnum):
    """Each value completes the sentence "It needs …". A plugin may add plain strings of its own."""

    # Met by the run.
    LIVE = "a live environment"
    LOG = "a log"
    OPTIMUM = "to be looking for an optimal policy (learn or fit)"
    COMPARISON = "to be comparing given policies (compare)"
    HORIZON = "a finite horizon (--horizon)"
    DISCOUNT = "a discount (--discount)"
    BUDGET = "a budget (--max-steps, --max-episodes or --max-seconds)"
    RANGES = "a declared range (--reward-range or --return-range)"
    MARKOV = "a declared Markov property (--markov)"
    OBSERVATIONS = "an environment that lists its observations"
    MAX_STATES = "a declared number of states (--max-states)"
    DISTINGUISHABILITY = "a declared distinguishability (--distinguishability)"
    HISTORIES = "whole episodes, not only counts"  # always met: the driver then keeps them
    # Met by another component.
    UNIFORM_EXPLORATION = "uniformly random exploration with a stop action"
    STATE_BOUND = "a bound on the number of states (--max-states, or an explorer that sets one)"
    FIXED_CANDIDATES = "a policy class that is the same in every round, whatever the data"
    OPTIMISTIC_POLICY = "an evaluator that gives an optimistic policy"


class Assumption(StrEnum):
    """Each value is a clause for the certificate. A plugin may add plain strings of its own."""

    INDEPENDENT_RESETS = "episodes are independent: a reset forgets everything"
    MARKOV = "the last observation is the whole state"
    MEMORY_COMPLETE = "the learned memory is complete"
    ACTIONS = "there are no actions besides the listed ones"
    COMPLETE_LOG = "no episode was dropped from the log for its outcome"
    UNCONFOUNDED = "the logger chose each action from nothing but its episode's logged history"
    LAST_ROWS = "each logged episode terminated at its last row"
    TIME_LIMIT = "none of the episodes that are read as cut off by a time limit terminated at its last row"
    OTHER_LAST_ROWS = "every other episode whose ending is not stated terminated at its last row"
    TRUNCATED = "no episode whose ending is not stated terminated at its last row"
    BLIND_CUTS = "where the log cuts an episode off did not depend on the observation that it leaves out"
    DISTINGUISHABILITY = "distinct states differ by the declared distinguishability"

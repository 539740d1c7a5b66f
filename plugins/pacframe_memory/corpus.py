"""Episodes as one string of symbols, each an action with its outcome."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import frozen

from pacframe import Automaton, Episodes
from pacframe.arrays import Bools, Floats, Ints, as_codes
from pacframe.automaton import reward_cuts_for
from pacframe.kernels import follow_all

SEPARATOR = -1
_DENSE_KEYS = 1 << 22


class Text(NamedTuple):
    """What the kernels read. An episode is a symbol for its first observation, its steps, and a SEPARATOR."""

    symbol: Ints
    guess: Floats  # the chance of each step's outcome, judging by the last observation alone
    # By symbol. Those with one observation are adjacent, from `first_sibling` up to `end_sibling`.
    action: Ints
    observation: Ints  # −1 where nothing follows, so that there is no edge
    first_sibling: Ints
    end_sibling: Ints
    kind: Ints  # observations with different action masks never lead to one state


@frozen(eq=False)
class Corpus:
    episodes: Episodes
    text: Text
    cuts: Floats
    reward_class: Ints  # by symbol
    is_step: Bools  # over the text

    @property
    def start_action(self) -> int:
        """The made-up action whose outcome is the first observation."""
        return 2 * len(self.episodes.actions)

    @classmethod
    def of(cls, episodes: Episodes) -> Corpus:
        actions, cuts = len(episodes.actions), reward_cuts_for(episodes.reward)
        classes, starts = len(cuts) + 1, episodes.offsets[:-1] + 2 * np.arange(len(episodes))
        is_step = np.ones(episodes.steps + 2 * len(episodes), np.bool_)
        is_step[starts] = is_step[starts + episodes.lengths + 1] = False

        # A key is (terminated, observation, action, reward class).
        span, observations = (2 * actions + 1) * classes, len(episodes.observations) + 1
        keys = episodes.action * np.int64(classes)
        for cut in cuts:
            keys += episodes.reward > cut
        last, played = episodes.offsets[1:] - 1, episodes.lengths > 0
        cut_off = played & ~episodes.terminated
        cut_off[cut_off] = episodes.observation[last[cut_off]] < 0
        keys += (episodes.observation + 1) * np.int64(span)
        keys[episodes.terminal_steps] += observations * span
        # That a log stops here is the logger's doing, like an action; only the reward is an outcome.
        keys[last[cut_off]] += actions * classes
        keys, codes = _numbered(
            np.concatenate([keys, (episodes.first + 1) * np.int64(span) + 2 * actions * classes])
        )
        symbol = np.full(len(is_step), SEPARATOR, np.int32)
        symbol[is_step], symbol[starts] = codes[: episodes.steps], codes[episodes.steps :]

        seen, action, reward_class = keys // span, keys % span // classes, keys % classes
        observation = np.where(seen < observations, seen - 1, -1)
        kinds = np.zeros(observations, np.int32)
        if episodes.masks is not None:
            kinds[:-1] = np.unique(episodes.masks, axis=0, return_inverse=True)[1].ravel()
        guess = np.ones(len(symbol))
        guess[is_step] = _guesses(episodes.before, codes[: episodes.steps], action)
        siblings = np.searchsorted(seen, seen), np.searchsorted(seen, seen, side="right")
        text = Text(symbol, guess, *map(as_codes, (action, observation, *siblings, kinds[observation])))
        return cls(episodes, text, cuts, reward_class, is_step)

    def states_under(self, automaton: Automaton) -> Ints:
        """The state, from 1 up, before each symbol. Where the automaton is lost, one for each observation."""
        episodes, text = self.episodes, self.text
        before = automaton.trace(episodes)
        after = automaton.begin_all(len(episodes.observations))[episodes.first]
        played = episodes.lengths > 0
        last = episodes.offsets[1:][played] - 1
        steps = episodes.action[last], episodes.observation[last], episodes.reward[last]
        after[played] = follow_all(automaton.table, automaton.reward_cuts, before[last], *steps)
        states = np.full(len(text.symbol), -1, np.int32)
        ends = np.flatnonzero(text.symbol == SEPARATOR)
        states[self.is_step], states[ends] = before, after
        lost = np.flatnonzero(states < -1)
        states[lost] = automaton.size + text.observation[text.symbol[lost - 1]]
        states[ends[text.observation[text.symbol[ends - 1]] < 0]] = -1
        return _numbered(states + 1)[1]


def _numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and each key's place among them; without sorting where they are small."""
    if keys.max(initial=0) > _DENSE_KEYS:
        distinct, codes = np.unique(keys, return_inverse=True)
        return distinct, as_codes(codes)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), as_codes(np.cumsum(present) - 1)[keys]


def _guesses(before: Ints, symbols: Ints, action: Ints) -> Floats:
    """Each step's chance in the Markov model of all the other steps, backing off to its action alone."""
    overall = np.bincount(symbols, minlength=len(action)).astype(np.float64)
    overall /= np.maximum(np.bincount(action, overall)[action], 1)
    pairs, codes = _numbered(before * np.int64(len(action)) + symbols)
    last, symbol = np.divmod(pairs, len(action))
    counts, rows = (
        np.bincount(codes, minlength=len(pairs)),
        _numbered(last * (action.max() + 1) + action[symbol])[1],
    )
    return np.asarray(((counts - 1 + overall[symbol]) / np.bincount(rows, counts)[rows])[codes])

"""A model in the PRISM language, for PRISM and Storm. Labels stand in comments, as JSON in ASCII."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from pacframe import Model
from pacframe.files.model import hides_state, outcome_rows, start_rows
from pacframe.labels import label_to_json


def prism_text(model: Model) -> str:
    return "\n".join(_lines(model)) + "\n"


def _lines(model: Model) -> Iterator[str]:
    states, outcomes = len(model.states), model.outcomes
    # Each observation on which an episode can end becomes a state that is never left.
    final = np.unique(outcomes.observation[outcomes.successor < 0]).tolist()
    ends = {seen: states + at for at, seen in enumerate(final)}
    starts: dict[int, float] = defaultdict(float)
    for state, _, chance in start_rows(model):
        starts[state] += chance
    drawn = len(starts) > 1
    last = states + len(ends) + drawn - 1
    # The number keeps an action's name distinct and clear of PRISM's keywords.
    actions = [
        f"a{at}_{re.sub('[^A-Za-z0-9]+', '_', str(label))[:40]}" for at, label in enumerate(model.actions)
    ]

    yield '// The optimal value over H steps is R{"reward"}max=? [ C<=H' + "+1" * drawn + " ]"
    if hides_state(model):
        yield "// if the state were seen. It is not, so this only bounds the value from above."
    yield from (f"// {name}: {_comment(label)}" for name, label in zip(actions, model.actions, strict=True))
    yield from (f"// s={state}: {_comment(label)}" for state, label in enumerate(model.states))
    yield from (
        f"// s={state}: ended on {_comment(model.observations[seen])}" for seen, state in ends.items()
    )
    yield "\nmdp\n\nmodule pacframe"
    yield f"  s : [0..{max(last, 1)}] init {last if drawn else next(iter(starts))};"
    if drawn:
        yield f"  [draw_start] s={last} -> {_update(starts)};"
    for (state, action), rows in groupby(outcome_rows(model), key=lambda row: row[:2]):
        chances: dict[int, float] = defaultdict(float)
        for _, _, successor, seen, _, chance in rows:
            chances[successor if successor >= 0 else ends[seen]] += chance
        yield f"  [{actions[action]}] s={state} -> {_update(chances)};"
    ended = f"s>={states} & s<{states + len(ends)}"
    if ends:
        yield f"  [ended] {ended} -> true;"
    yield "endmodule\n"
    yield f'label "end" = {ended};'
    if model.goal is not None:
        reached = [
            f"s={state}" for seen, state in ends.items() if model.goal in str(model.observations[seen])
        ]
        yield f'label "goal" = {" | ".join(reached) or "false"};'
    yield '\nrewards "reward"'
    paying = np.argwhere(model.mean_reward).tolist()
    for state, action in paying:
        yield f"  [{actions[action]}] s={state} : {float(model.mean_reward[state, action])!r};"
    if not paying:
        yield "  true : 0;"
    yield "endrewards"


def _update(chances: Mapping[int, float]) -> str:
    return " + ".join(f"{min(chance, 1.0)!r}:(s'={state})" for state, chance in chances.items())


def _comment(label: Any) -> str:
    return json.dumps(label_to_json(label))

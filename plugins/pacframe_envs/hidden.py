"""Domains whose observations hide the state, each written as a transducer."""

from typing import Any

from attrs import evolve, field, frozen, validators

from pacframe import Model, Objective, Transition

_CHANCE: list[Any] = [validators.ge(0), validators.le(1)]
_CHANCES: Any = validators.and_(validators.min_len(1), validators.deep_iterable(validators.and_(*_CHANCE)))
_SIZE = [validators.ge(1), validators.le(100_000)]
_CODE: Any = validators.and_(
    validators.min_len(1),
    validators.max_len(1000),
    validators.deep_iterable(validators.and_(validators.ge(0), validators.lt(1000))),
)


def _pull(chance: float) -> dict[tuple[Any, float], float]:
    return {("win", 1.0): chance, ("lose", 0.0): 1 - chance}


@frozen
class EnemyGrid:
    """Ronca and De Giacomo's Example 1: each hit swaps the rows that the enemies prefer."""

    m: int = field(default=4, validator=_SIZE)
    # The chance of the enemy being in row 0, before and after a swap; repeated over the columns.
    p0: tuple[float, ...] = field(default=(0.7,), validator=_CHANCES)
    p1: tuple[float, ...] = field(default=(0.3,), validator=_CHANCES)

    def build(self, objective: Objective | None = None) -> Model:
        def output(state: tuple[int, int], row: int) -> dict[tuple[Any, float], float]:
            column, chances = (state[0] + 1) % self.m, self.p1 if state[1] else self.p0
            in_row_0 = chances[column % len(chances)]
            hit = 1 - in_row_0 if row else in_row_0  # Example 1; Appendix B gives both rows the same chance
            return {((row, column, "enemy"), 0.0): hit, ((row, column, "clear"), 1.0): 1 - hit}

        def transition(state: tuple[int, int], _: int, seen: tuple[int, int, str]) -> tuple[int, int]:
            return seen[1], state[1] ^ (seen[2] == "enemy")

        return Model.from_transducer((self.m - 1, 0), range(2), transition, output)


@frozen
class RotatingBandit:
    """Each win moves the good arm one place on."""

    k: int = field(default=4, validator=[validators.ge(1), validators.le(1000)])
    best: float = field(default=0.9, validator=_CHANCE)
    rest: float = field(default=0.2, validator=_CHANCE)
    reset: bool = False  # a loss moves it back to arm 0

    def build(self, objective: Objective | None = None) -> Model:
        def transition(shift: int, _: int, seen: str) -> int:
            return (shift + 1) % self.k if seen == "win" else 0 if self.reset else shift

        return Model.from_transducer(
            0, range(self.k), transition, lambda shift, arm: _pull(self.best if arm == shift else self.rest)
        )


def _matched(code: tuple[int, ...], progress: int, action: int) -> int:
    """The longest beginning of `code` that the actions now end with."""
    recent = (*code[:progress], action)
    return next(
        length for length in range(len(recent), -1, -1) if recent[len(recent) - length :] == code[:length]
    )


@frozen
class CheatBandit:
    """After a secret sequence of arms, every pull wins."""

    code: tuple[int, ...] = field(default=(0, 0, 1), validator=_CODE)
    chance: float = field(default=0.2, validator=_CHANCE)

    def build(self, objective: Objective | None = None) -> Model:
        done = len(self.code)
        return Model.from_transducer(
            0,
            range(max(1, *self.code) + 1),
            lambda progress, arm, _: done if progress == done else _matched(self.code, progress, arm),
            lambda progress, _: _pull(1.0 if progress == done else self.chance),
        )


@frozen
class MalfunctionBandit:
    """After k pulls of it, the better arm pays nothing for one step."""

    k: int = field(default=3, validator=_SIZE)
    arms: tuple[float, ...] = field(default=(0.8, 0.2), validator=_CHANCES)

    def build(self, objective: Objective | None = None) -> Model:
        return Model.from_transducer(
            0,
            range(len(self.arms)),
            lambda pulls, arm, _: 0 if pulls == self.k else pulls + (arm == 0),
            lambda pulls, arm: _pull(0.0 if (pulls, arm) == (self.k, 0) else self.arms[arm]),
        )


@frozen
class FirstStepBandit:
    """The arms are reversed on an episode's first step alone, which looks like any step after a loss."""

    arms: tuple[float, ...] = field(default=(0.8, 0.2), validator=_CHANCES)

    def build(self, objective: Objective | None = None) -> Model:
        return Model.from_transducer(
            "first",
            range(len(self.arms)),
            lambda *_: "later",
            lambda step, arm: _pull(self.arms[-1 - arm if step == "first" else arm]),
            first_observation="lose",
        )


@frozen
class TMaze:
    """The first observation names the side to turn to, after a corridor of n alike cells."""

    n: int = field(default=5, validator=_SIZE)

    def build(self, objective: Objective | None = None) -> Model:
        sides, rows = ("left", "right"), []
        for goal in sides:
            for turn in sides:  # in the corridor, either action walks on
                for cell in range(self.n + 1):
                    seen = "corridor" if cell < self.n else "junction"
                    rows.append(Transition((goal, cell), turn, seen, 0.0, 1.0, (goal, cell + 1)))
                rows.append(
                    Transition((goal, self.n + 1), turn, "end", 4.0 if turn == goal else -1.0, 1.0, None)
                )
        return Model.from_transitions(rows, [((goal, 0), goal, 0.5) for goal in sides])


@frozen
class CombinationLock:
    """Shows nothing until a secret sequence of actions opens it; a wrong action starts it over."""

    code: tuple[int, ...] = field(default=(1, 0, 1, 1, 0), validator=_CODE)

    def build(self, objective: Objective | None = None) -> Model:
        def opens(progress: int, action: int) -> bool:
            return progress == len(self.code) - 1 and action == self.code[progress]

        model = Model.from_transducer(
            0,
            range(max(1, *self.code) + 1),
            lambda progress, action, seen: (
                None if seen == "open" else (progress + 1) * (action == self.code[progress])
            ),
            lambda progress, action: {("open", 1.0) if opens(progress, action) else ("shut", 0.0): 1.0},
            first_observation="shut",
        )
        return evolve(model, goal="open")

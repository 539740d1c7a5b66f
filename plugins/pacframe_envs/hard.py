"""The families of Ronca and De Giacomo's Lemmas 6 to 12. Each is hard in one parameter alone."""

from typing import Any

from attrs import evolve, field, frozen, validators

from pacframe import Model, Objective

Output = dict[tuple[Any, float], float]

_SIZE = [validators.ge(1), validators.le(100_000)]
_ONE_OR_TWO = validators.in_((1, 2))
_ACTIONS = ("a1", "a2")


@frozen
class NoisyParity:
    """Lemma 6 (distinguishability): guess a noisy parity of some of m random bits."""

    m: int = field(default=4, validator=_SIZE)
    # The positions, from 0, of the bits that count; None is all of them.
    bits: tuple[int, ...] | None = field(default=None)
    noise: float = field(default=0.1, validator=[validators.ge(0), validators.le(0.5)])

    @bits.validator
    def _among_the_bits(self, _: object, bits: tuple[int, ...] | None) -> None:
        if bits and not 0 <= min(bits) <= max(bits) < self.m:
            raise ValueError(f"'bits' must be positions from 0 to {self.m - 1}: {bits}")

    def build(self, objective: Objective | None = None) -> Model:
        counted = set(range(self.m) if self.bits is None else self.bits)

        def output(state: tuple[int, int], guess: int) -> Output:
            read, parity = state
            if read != self.m:
                return {(0, 0.0): 0.5, (1, 0.0): 0.5} if read < self.m else {(0, 0.0): 1.0}
            # The lemma pays for the parity itself, which would reveal it without noise.
            chances = {parity: 1 - self.noise, 1 - parity: self.noise}
            return {(seen, float(seen == guess)): chance for seen, chance in chances.items()}

        def transition(state: tuple[int, int], _: int, seen: int) -> tuple[int, int]:
            read, parity = state
            return (read + 1, parity ^ (seen * (read in counted))) if read < self.m else (self.m + 1, 0)

        model = Model.from_transducer((0, 0), range(2), transition, output, first_observation=0)
        return evolve(model, return_range=(0, 1))


@frozen
class RareTransition:
    """Lemma 7 (degree of determinism): the best action after a rare observation depends on i."""

    eta: float = field(default=0.01, validator=[validators.gt(0), validators.lt(1)])
    i: int = field(default=1, validator=_ONE_OR_TWO)

    def build(self, objective: Objective | None = None) -> Model:
        # State j is the one that s_j leads to. The lemma defines no rewards; here a_j pays in state j.
        def output(state: int, action: str) -> Output:
            reward = float(action == f"a{state}")
            return {(f"s{3 - state}", reward): 1 - self.eta, ("s3", reward): self.eta}

        state_after = {"s1": 1, "s2": 2, "s3": 3 - self.i}
        return Model.from_transducer(1, _ACTIONS, lambda _, __, seen: state_after[seen], output, "s1")


def _chain(n: int, i: int, onwards: float) -> Model:
    def output(last: int | str, action: str) -> Output:
        if isinstance(last, str) or last == n:
            return {(last, float(last == n and action == f"a{i}")): 1.0}
        return {(last + 1, 0.0): onwards, ("ended", 0.0): 1 - onwards}

    return Model.from_transducer(1, _ACTIONS, lambda _, __, seen: seen, output, first_observation=1)


@frozen
class LongChain:
    """Lemma 8 (number of states): only the last of n states shows which action pays."""

    n: int = field(default=10, validator=_SIZE)
    i: int = field(default=1, validator=_ONE_OR_TWO)

    def build(self, objective: Objective | None = None) -> Model:
        return _chain(self.n, self.i, onwards=1.0)


@frozen
class VanishingChain:
    """Lemma 9 (reachability): the long chain, where each step falls into a sink half of the time."""

    n: int = field(default=10, validator=_SIZE)
    i: int = field(default=1, validator=_ONE_OR_TWO)

    def build(self, objective: Objective | None = None) -> Model:
        return _chain(self.n, self.i, onwards=0.5)


@frozen
class _Arms:
    """Arm `best` of k wins with 1/2 + gap, and the others with 1/2."""

    k: int = field(default=4, validator=[validators.ge(1), validators.le(10_000)])
    gap: float = field(default=0.1, validator=[validators.ge(0), validators.le(0.5)])
    best: int = field(default=1)

    @best.validator
    def _is_an_arm(self, _: object, best: int) -> None:
        if not 0 <= best < self.k:
            raise ValueError(f"'best' must be an arm from 0 to {self.k - 1}: {best}")

    def pull(self, arm: int, reward: float) -> Output:
        chance = 0.5 + self.gap * (arm == self.best)
        return {("+", reward): chance, ("-", 0.0): 1 - chance}


@frozen
class Bandit(_Arms):
    """Lemmas 10 and 11 (actions, largest reward): k arms, one of which wins a little more often."""

    reward: float = field(default=1.0, validator=validators.gt(0))

    def build(self, objective: Objective | None = None) -> Model:
        return Model.from_transducer(
            0, range(self.k), lambda *_: 0, lambda _, arm: self.pull(arm, self.reward)
        )


@frozen
class AbsorbingBandit(_Arms):
    """Lemma 12 (discount): the first pull decides whether every later step pays."""

    def build(self, objective: Objective | None = None) -> Model:
        def output(last: str, arm: int) -> Output:
            return self.pull(arm, 0.0) if last == "start" else {(last, float(last == "+")): 1.0}

        return Model.from_transducer("start", range(self.k), lambda _, __, seen: seen, output)

"""A Gymnasium environment as a `pacframe.Environment`."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import redirect_stdout
from copy import copy
from pathlib import Path
from typing import Any, Self

import gymnasium
from gymnasium import spaces, wrappers

from pacframe import InputError, Labels, Objective, Spec
from pacframe.automaton import MAX_REWARD_VALUES
from pacframe.components import literal
from pacframe.labels import freeze
from pacframe.limits import MAX_ACTIONS, check_limit
from pacframe_envs import gym_spaces

Env = gymnasium.Env[Any, Any]

MAX_DECLARED_OBSERVATIONS = 20_000
MAX_OBSERVATION_ENTRIES = 10_000  # every distinct observation is kept whole, which images would not allow
_BOOKKEEPERS = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
_STEPS_THAT_KEEP_REWARDS = {
    kind.step
    for kind in (
        *_BOOKKEEPERS,
        gymnasium.Wrapper,
        gymnasium.ObservationWrapper,
        gymnasium.ActionWrapper,
        wrappers.RecordEpisodeStatistics,
    )
}


class GymAdapter:
    """For `Discrete` actions and observations without arrays, which need no translation."""

    def __init__(self, env: Env, spec: Spec) -> None:
        self.env, self.spec = env, spec
        self._step: Callable[[Any], tuple[Any, Any, bool, bool, Any]] = env.step
        self._info: Mapping[str, Any] = {}
        self._steps, self._truncated = 0, False

    def reset(self, seed: int | None) -> Any:
        answer = self.env.reset(seed=seed)
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and hasattr(answer[1], "get")):
            raise self._old_interface("reset", "(observation, info)", answer)
        observation, self._info = answer
        self._steps, self._truncated = 0, False
        return observation

    def step(self, action: Any) -> tuple[Any, float, bool]:
        # Truncation on an episode's last step does no harm, so only a step after it is refused.
        if self._truncated:
            raise InputError(
                f"{self.spec.name} truncated an episode after {self._steps:,} steps, and the objective needs "
                f"more. Use a horizon of at most {self._steps:,}, or raise the environment's own limit "
                "(in MiniGrid, --set max_steps=N)."
            )
        answer = self._step(action)
        try:
            observation, reward, terminated, self._truncated, self._info = answer
        except (TypeError, ValueError):
            raise self._old_interface(
                "step", "(observation, reward, terminated, truncated, info)", answer
            ) from None
        self._steps += 1
        return observation, reward, terminated

    def mask(self) -> Any:
        return self._info.get("action_mask")

    def _old_interface(self, method: str, wanted: str, answer: object) -> InputError:
        return InputError(
            f"The {method} of {self.spec.name} returned {answer!r:.80}, and Gymnasium's returns {wanted}. "
            "The old Gym interface, whose step returns four values, is not supported."
        )

    def unmasked(self) -> Self:
        """Gymnasium's masks are advice: `step` takes any action of the space."""
        twin = copy(self)
        vars(twin)["mask"] = None
        return twin


class TranslatingAdapter(GymAdapter):
    """Turns arrays and dicts into labels, once for each distinct one, and labels into the space's actions."""

    def __init__(self, env: Env, spec: Spec) -> None:
        super().__init__(env, spec)
        self._key = gym_spaces.quick_key(env.observation_space, freeze)
        self._labels: dict[Hashable, Hashable] = {}
        if not isinstance(env.action_space, spaces.Discrete):
            space = env.action_space
            self._step = lambda action: env.step(gym_spaces.native(space, action))

    def _label(self, observation: Any) -> Hashable:
        key = self._key(observation)
        try:
            return self._labels[key]
        except KeyError:
            return self._labels.setdefault(key, freeze(observation))

    def reset(self, seed: int | None) -> Any:
        return self._label(super().reset(seed))

    def step(self, action: Any) -> tuple[Any, float, bool]:
        observation, reward, terminated = GymAdapter.step(self, action)
        return self._label(observation), reward, terminated

    def mask(self) -> Any:
        return gym_spaces.joint_mask(super().mask())


def open_gymnasium(source: Any, options: Mapping[str, Any], objective: Objective) -> GymAdapter:
    """From "gym:ID", "gym:module:ID" or an instance. `options` go to `gymnasium.make`."""
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise InputError(
            "A vector environment resets on its own, and then reports a step that never happened. Give a "
            "single environment; for parallel play, give its id and workers=N (--workers N)."
        )
    notes: tuple[str, ...] = ()
    if isinstance(source, str):
        env, name = _make(source.removeprefix("gym:"), options), source
        notes = () if "max_episode_steps" in options else _lifted_limit(env, objective)
    elif options:
        raise InputError(
            f"The option {next(iter(options))!r} cannot reach an environment that is already made. "
            "Give it to gymnasium.make."
        )
    else:
        registered = source.unwrapped.spec
        env, name = source, f"gym:{registered.id}" if registered else type(source.unwrapped).__name__
    spec = _spec(env, name, notes)
    # The driver resets first and stays within `spec.time_limit`, so these wrappers would only cost time.
    while type(env) in _BOOKKEEPERS and not vars(env).keys() & {"step", "reset"}:
        env = env.env  # type: ignore[attr-defined]
    return GymAdapter(env, spec) if _is_plain(env) else TranslatingAdapter(env, spec)


def _is_plain(env: Env) -> bool:
    seen = env.observation_space
    parts = seen.spaces if isinstance(seen, spaces.Tuple) else (seen,)
    hashable = all(isinstance(part, spaces.Discrete | spaces.Text) for part in parts)
    return hashable and isinstance(env.action_space, spaces.Discrete)


def _make(identifier: str, options: Mapping[str, Any]) -> Env:
    module, _, name = identifier.rpartition(":")
    if not name or ":" in module:
        raise InputError(f"Write gym:ID or gym:module:ID, not {'gym:' + identifier!r}.")
    if module and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # the user's own module, as `python -m` would find it
    keywords = {"max_episode_steps": -1, "disable_env_checker": True}
    keywords |= {key: literal(value) for key, value in options.items()}
    try:
        with redirect_stdout(sys.stderr):  # pygame greets on import, and --json owns standard output
            return gymnasium.make(identifier, **keywords)  # type: ignore[arg-type]
    except Exception as error:
        unregistered = isinstance(error, gymnasium.error.UnregisteredEnv) and not module
        hint = f" If a package registers it, write gym:PACKAGE:{name}." if unregistered else ""
        reason = error if isinstance(error, gymnasium.error.Error) else f"{type(error).__name__}: {error}"
        raise InputError(f"Gymnasium cannot make {identifier}: {reason}{hint}") from error


def _lifted_limit(env: Env, objective: Objective) -> tuple[str, ...]:
    made = env.unwrapped.spec
    limit = gymnasium.spec(made.id).max_episode_steps if made else None
    if limit is None or (objective.horizon is not None and objective.horizon <= limit):
        return ()
    return (f"The registered time limit of {limit:,} steps was lifted, since {objective} looks past it.",)


def _layers(env: Env) -> Iterator[Env]:
    """The wrappers, outermost first."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _spec(env: Env, name: str, notes: tuple[str, ...]) -> Spec:
    _check_spaces(env, name)
    listed = gym_spaces.size(env.observation_space) <= MAX_DECLARED_OBSERVATIONS
    limits = [layer._max_episode_steps for layer in _layers(env) if isinstance(layer, wrappers.TimeLimit)]
    rewards = _table_rewards(env)
    registered = env.unwrapped.spec
    return Spec(
        _labels(env.action_space),
        _labels(env.observation_space) if listed else None,
        reward_range=(rewards[0], rewards[-1]) if rewards else None,
        reward_values=rewards if 0 < len(rewards) <= MAX_REWARD_VALUES else None,
        time_limit=min(limits, default=None),
        seeded=not (registered and registered.nondeterministic),
        name=name,
        notes=notes,
    )


def _check_spaces(env: Env, name: str) -> None:
    for what in ("action", "observation"):
        space = getattr(env, f"{what}_space", None)
        if not isinstance(space, spaces.Space):
            raise InputError(f"{name} needs a Gymnasium space as its {what}_space, not {space!r}.")
        if gym_spaces.is_continuous(space):
            whole = ", or, if they are whole numbers, DtypeObservation(env, int)" * (what == "observation")
            raise InputError(
                f"{name} has continuous {what}s, and pacframe needs discrete ones. Bin them with "
                f"gymnasium.wrappers.Discretize{what.title()}(env, bins=10){whole}, and give the wrapped "
                "environment (on the command line, as file.py:make)."
            )
    entries = gym_spaces.array_entries(env.observation_space)
    check_limit(entries, MAX_OBSERVATION_ENTRIES, f"array entries in an observation of {name}")
    actions = gym_spaces.size(env.action_space)
    if actions == float("inf"):
        raise InputError(
            f"The actions of {name} cannot be listed. Offer a finite choice of them through "
            "gymnasium.wrappers.TransformAction with a Discrete space."
        )
    check_limit(actions, MAX_ACTIONS, f"actions in {name}")


def _labels(space: gym_spaces.Space) -> Labels:
    listed = gym_spaces.values(space)
    return Labels(listed if isinstance(listed, range) else map(freeze, listed))


def _table_rewards(env: Env) -> tuple[float, ...]:
    """A toy-text table's rewards, sorted; none unless `step` surely pays from it. Reads no probability."""
    inner = env.unwrapped
    pays_from_table = (
        type(inner).step.__module__.startswith("gymnasium.envs.toy_text.")
        and all(type(layer).step in _STEPS_THAT_KEEP_REWARDS for layer in _layers(env))
        and not any("step" in vars(layer) for layer in (inner, *_layers(env)))
    )
    table = getattr(inner, "P", {}) if pays_from_table else {}
    rows = (row for by_action in table.values() for row in by_action.values())
    return tuple(sorted({float(reward) for row in rows for _, _, reward, _ in row}))

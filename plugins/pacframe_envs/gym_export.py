"""Any built-in domain, model or `pacframe.Environment` as a `gymnasium.Env`.

Importing this module registers every named domain as "pacframe/NAME-v0".
"""

from typing import Any

import gymnasium
import numpy as np

from pacframe import END, Environment, InputError, Model, Objective, Outcomes
from pacframe.registry import default_registry
from pacframe.sources import open_environment
from pacframe_envs.simulator import Simulator


class ModelPlayer:
    """A model, played one step at a time."""

    def __init__(self, model: Model) -> None:
        self.spec, self._model = model.spec, model
        self._random, self._state = np.random.default_rng(), END
        self._masked = not model.available.all()

    def _draw(self, outcomes: Outcomes, row: int) -> tuple[Any, float, bool]:
        first, stop = outcomes.offsets[row : row + 2]
        # The row's last outcome takes the rounding.
        drawn = first + outcomes.probability[first : stop - 1].cumsum().searchsorted(
            self._random.random(), "right"
        )
        self._state = int(outcomes.successor[drawn])
        return (
            self._model.observations[outcomes.observation[drawn]],
            outcomes.reward[drawn],
            self._state == END,
        )

    def reset(self, seed: int | None) -> Any:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        return self._draw(self._model.start, 0)[0]

    def step(self, action: Any) -> tuple[Any, float, bool]:
        code, legal = self._model.actions.code(action), self._model.available[self._state]
        if not legal[code]:  # as the simulator does
            code = int(self._random.choice(np.flatnonzero(legal)))
        return self._draw(self._model.outcomes, self._state * len(legal) + code)

    def mask(self) -> Any:
        if not self._masked:
            return None
        return self._model.available[self._state] | (self._state == END)


class GymEnv(gymnasium.Env[Any, Any]):
    """Observations and actions are positions in `observations` and `actions`, which hold the source's labels.

    `horizon` truncates episodes. A domain that scales with the objective needs it, or a `discount`.
    """

    def __init__(
        self, source: Any, horizon: int | None = None, discount: float | None = None, **options: Any
    ) -> None:
        objective: Any = None if horizon is None and discount is None else Objective(horizon, discount)
        opened = open_environment(source, options, objective)
        player = ModelPlayer(opened.model) if isinstance(opened, Simulator) else opened
        if not isinstance(player, Environment) or player.spec.observations is None:
            raise InputError(f"{opened.spec.name} must have reset and step, and list its observations.")
        self._player, self.horizon = player, horizon
        self.observations, self.actions = player.spec.observations, player.spec.actions
        self.observation_space = gymnasium.spaces.Discrete(len(self.observations))
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))
        self._steps: int | None = None  # None outside an episode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        # All randomness comes from `np_random`, as Gymnasium expects.
        observation = self._player.reset(int(self.np_random.integers(1 << 31)))
        self._steps = 0
        return self.observations.code(observation), self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded(
                "Call reset before the first step, and after a terminating one."
            )
        if not 0 <= action < len(self.actions):
            raise InputError(f"The action {action!r} is not in {self.action_space}.")
        observation, reward, terminated = self._player.step(self.actions[action])
        truncated = self.horizon is not None and self._steps + 1 >= self.horizon
        self._steps = None if terminated else self._steps + 1
        return self.observations.code(observation), float(reward), bool(terminated), truncated, self._info()

    def _info(self) -> dict[str, Any]:
        mask = self._player.mask() if hasattr(self._player, "mask") else None
        return {} if mask is None else {"action_mask": np.array(mask, np.int8)}


for _name in default_registry().names("environment"):
    if gymnasium.envs.registration.ENV_ID_RE.fullmatch(_id := f"pacframe/{_name}-v0"):
        gymnasium.register(_id, f"{__name__}:GymEnv", kwargs={"source": _name})

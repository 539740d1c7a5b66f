"""Built-in domains, the compiled simulator for any model, and the Gymnasium adapter."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pacframe

_DOMAINS = {
    "river-swim": "chains:RiverSwim",
    "double-chain": "chains:DoubleChain",
    "sticky-chain": "chains:StickyChain",
    "enemy-grid": "hidden:EnemyGrid",
    "rotating-bandit": "hidden:RotatingBandit",
    "cheat-bandit": "hidden:CheatBandit",
    "malfunction-bandit": "hidden:MalfunctionBandit",
    "first-step-bandit": "hidden:FirstStepBandit",
    "t-maze": "hidden:TMaze",
    "combination-lock": "hidden:CombinationLock",
    "counter": "counter:Counter",
    "noisy-parity": "hard:NoisyParity",
    "rare-transition": "hard:RareTransition",
    "long-chain": "hard:LongChain",
    "vanishing-chain": "hard:VanishingChain",
    "bandit": "hard:Bandit",
    "absorbing-bandit": "hard:AbsorbingBandit",
    "random-mdp": "random_models:RandomMdp",
    "random-rdp": "random_models:RandomRdp",
}


@pacframe.hookimpl
def pacframe_components() -> Iterator[pacframe.Component]:
    for name, target in _DOMAINS.items():
        yield pacframe.Component("environment", name, f"{__name__}.{target}")


@pacframe.hookimpl
def pacframe_open_environment(
    source: object, options: Mapping[str, Any], objective: pacframe.Objective
) -> pacframe.Environment | pacframe.BatchEnvironment | None:
    if isinstance(source, pacframe.Model):
        from pacframe.sources import refuse_options
        from pacframe_envs.simulator import Simulator

        refuse_options(options, "A model")
        return Simulator(source)
    gymnasium = sys.modules.get("gymnasium")  # whoever holds one of its objects has imported it
    named = isinstance(source, str) and source.startswith("gym:")
    if named or (gymnasium and isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv)):
        from pacframe_envs.gym_adapter import open_gymnasium

        return open_gymnasium(source, options, objective)
    return None

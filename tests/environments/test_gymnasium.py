import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils.env_checker import check_env

import pacframe
from pacframe.labels import freeze
from pacframe.registry import default_registry
from pacframe_envs.gym_adapter import open_gymnasium
from pacframe_envs.gym_export import GymEnv
from pacframe_envs.gym_spaces import native
from planning_oracle import random_model

SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([2, 2], start=[5, -1]),
    spaces.MultiDiscrete([[2], [2]]),
    spaces.MultiBinary(2),
    spaces.Box(-1, 0, (2,), np.int8),
    spaces.Box(0, 1, (2,), np.bool_),
    spaces.Box(1, 3, (), np.int64),
    spaces.Tuple([spaces.Discrete(2, start=1), spaces.Discrete(2)]),
    spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]),
    spaces.Dict(z=spaces.Discrete(2), a=spaces.Dict(b=spaces.MultiBinary(1))),
]
COIN = spaces.Discrete(2)


class Toy(gymnasium.Env):
    """Shows random observations, and pays for the action `best`."""

    def __init__(self, observations=COIN, actions=COIN, best=1, info=None, limit=None):
        self.observation_space, self.action_space = observations, actions
        self.best, self.info, self.limit = best, info or {}, limit
        self.seeds, self.played = [], set()

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.seeds.append(seed)
        self.steps = 0
        return self.observation_space.sample(), self.info

    def step(self, action):
        assert action in self.action_space
        self.played.add(freeze(action))
        self.steps += 1
        reward = np.float32(freeze(action) == freeze(self.best))
        return self.observation_space.sample(), reward, np.False_, self.steps == self.limit, self.info


def opened(source, horizon=10, **options):
    return open_gymnasium(source, options, pacframe.Objective(horizon))


def learn(env, **keywords):
    defaults = {"horizon": 2, "markov": True, "reward_range": (0, 1), "max_steps": 600}
    return pacframe.learn(env, **defaults | keywords)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_declared_observations_are_the_real_ones(space):
    env = opened(Toy(observations=space))
    seen = {freeze(env.reset(0)), *(freeze(env.step(0)[0]) for _ in range(60))}
    assert seen == set(env.spec.observations.codes)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_action_reaches_the_environment_in_its_own_form(space):
    space.seed(0)
    toy = Toy(actions=space)
    env = opened(toy)
    env.reset(0)
    for action in env.spec.actions:
        env.step(action)
    assert toy.played == set(env.spec.actions) == {freeze(space.sample()) for _ in range(60)}


@pytest.mark.parametrize("space", [SPACES[2], SPACES[-1]], ids=str)
def test_a_saved_policy_gives_actions_that_the_environment_takes(space, tmp_path):
    toy = Toy(actions=space, best=space.sample())
    learn(toy, out=tmp_path)
    action = pacframe.load_policy(tmp_path).agent().reset(toy.reset()[0])
    assert toy.step(native(space, action))[1] == 1


def test_a_learned_policy_takes_the_environments_own_observations():
    toy = Toy(SPACES[-1], SPACES[1], best=np.array([6, -1]))
    assert learn(toy).policy.agent().reset(toy.reset()[0]) == (6, -1)


@pytest.mark.parametrize(
    "space",
    [spaces.Text(2, charset="ab"), spaces.Discrete(20_001), spaces.Sequence(COIN), spaces.MultiBinary(2000)],
)
def test_large_spaces_are_met_as_they_come(space):
    assert opened(Toy(space)).spec.observations is None
    assert learn(Toy(space), max_steps=20).certificate.steps <= 20


def test_a_reused_observation_array():
    buffer = np.zeros(1, np.int64)

    def reused(observation):
        buffer[0] = observation
        return buffer

    env = opened(wrappers.TransformObservation(Toy(), reused, spaces.MultiDiscrete([2])))
    assert {env.reset(0), *[env.step(0)[0] for _ in range(20)]} == {(0,), (1,)}


def test_resets_are_not_all_seeded_alike():
    toy = Toy()
    learn(toy, max_steps=4000, epsilon=0.001)
    seeds = [seed for seed in toy.seeds if seed is not None]
    assert toy.seeds[0] is not None
    assert len(set(seeds)) == len(seeds) < len(toy.seeds)


@pytest.mark.parametrize(
    ("actions", "mask", "legal"),
    [
        (spaces.Discrete(3, start=1), np.array([0, 1, 1], np.int8), {2, 3}),
        (spaces.MultiDiscrete([2, 2]), (np.array([0, 1]), np.array([1, 1])), {(1, 0), (1, 1)}),
    ],
)
def test_masked_actions_are_never_played(actions, mask, legal):
    toy = Toy(actions=actions, info={"action_mask": mask})
    learn(toy)
    assert toy.played == legal


def test_truncation_is_not_termination():
    assert learn(Toy(limit=2)).certificate.upper == 2
    with pytest.raises(pacframe.InputError, match="truncated an episode after 2 steps"):
        learn(Toy(limit=2), horizon=3)


@pytest.mark.parametrize("objective", [{"horizon": 101}, {"horizon": None, "discount": 0.99}])
def test_an_instances_time_limit_is_not_passed(objective):
    with pytest.raises(pacframe.InputError, match="time limit of 100"):
        learn(gymnasium.make("FrozenLake-v1"), **objective)


def test_an_ids_time_limit_is_lifted_with_a_note():
    assert opened("gym:FrozenLake-v1", horizon=100).spec.notes == ()
    env = opened("gym:FrozenLake-v1", horizon=101, is_slippery="false")
    assert "time limit of 100" in env.spec.notes[0]
    env.reset(0)
    assert {env.step(0) for _ in range(150)} == {(0, 0, False)}
    assert opened("gym:FrozenLake-v1", max_episode_steps="7").spec.time_limit == 7


@pytest.mark.quick
def test_a_toy_text_table_gives_rewards_and_never_the_markov_property():
    spec = opened(gymnasium.make("FrozenLake-v1", map_name="8x8")).spec
    assert (spec.reward_range, spec.reward_values, spec.markov) == ((0, 1), (0, 1), False)
    assert len(spec.observations) == 64


def test_no_range_is_taken_where_rewards_may_be_changed():
    lake = gymnasium.make("FrozenLake-v1").unwrapped

    class Doubled(type(lake)):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, 2 * reward, *rest

    for env in (wrappers.TransformReward(lake, lambda reward: 2 * reward), Doubled()):
        assert opened(env).spec.reward_range is None
    assert opened(wrappers.FlattenObservation(lake)).spec.reward_range == (0, 1)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gym:CartPole-v1", {}, "DiscretizeObservation"),
        ("gym:Pendulum-v1", {}, "DiscretizeAction"),
        (Toy(spaces.Dict(a=spaces.Tuple([spaces.Box(0, 1)]))), {}, "continuous observations"),
        (Toy(spaces.Box(0, 255, (210, 160, 3), np.uint8)), {}, "array entries"),
        (Toy(actions=spaces.Text(3)), {}, "cannot be listed"),
        (Toy(actions=spaces.MultiBinary(20)), {}, "limit of 10,000"),
        (Toy(actions=None), {}, "action_space"),
        (gymnasium.make_vec("FrozenLake-v1", 2), {}, "vector environment"),
        ("gym:Frozenlake-v1", {}, "Did you mean"),
        ("gym:no_such_module:Lake-v0", {}, "no_such_module"),
        ("gym:", {}, "Write gym:ID"),
        ("gym:FrozenLake-v1", {"slippery": "false"}, "slippery"),
        (Toy(), {"limit": 3}, "already made"),
    ],
)
def test_refusals_say_how_to_fix_them(source, options, message):
    with pytest.raises(pacframe.InputError, match=message):
        learn(source, options=options)


def test_minigrid_from_the_command_line(command):
    pytest.importorskip("minigrid")
    line = "--markov --horizon 8 --return-range 0 1 --max-steps 300 --json"
    done = command("learn", "gym:minigrid:MiniGrid-Empty-5x5-v0", *line.split())
    assert 0 < json.loads(done.stdout)["steps"] <= 300


def test_popgym():
    pytest.importorskip("popgym")
    env = opened("gym:popgym:popgym-RepeatFirstEasy-v0")
    first = env.reset(0)
    assert sum(env.step(first)[1] for _ in range(51)) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", default_registry().names("environment"))
def test_every_domain_passes_gymnasiums_checker(name):
    check_env(gymnasium.make(f"pacframe/{name}-v0", horizon=20).unwrapped)


def test_an_exported_model_keeps_its_law_and_masks():
    model = random_model(5, 6)
    check_env(GymEnv(model), skip_render_check=True)
    env, plan, returns = GymEnv(model, horizon=4), pacframe.plan(model, horizon=4), []
    for episode in range(3000):
        (state, info), total = env.reset(seed=None if episode else 0), 0.0
        for step in range(4):
            assert info["action_mask"].tolist() == model.available[state].tolist()
            state, reward, terminated, truncated, info = env.step(plan.policy.action(state, step))
            total += reward
            assert truncated == (step == 3)
            if terminated:
                break
        returns.append(total)
    assert np.mean(returns) == pytest.approx(
        model.start_value(plan.values), abs=4 * np.std(returns) / 3000**0.5
    )


def test_an_exported_environment_refuses_misuse():
    env = GymEnv("enemy-grid", m=2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(pacframe.InputError, match="not in Discrete"):
        env.step(-1)


def test_masks_that_come_with_steps_only_are_obeyed():
    class Late(Toy):
        def step(self, action):
            assert action == 1 or not self.steps
            return *super().step(action)[:4], {"action_mask": np.array([0, 1], np.int8)}

    assert not learn(Late()).model.available[:, 0].any()

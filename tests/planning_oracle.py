"""Random models, and their values by plain linear algebra."""

import numpy as np

import pacframe


def random_model(seed, states, ends=True, holes=True, outcomes=3, reach=None):
    """With `reach`, steps go only that far round a ring, which mixes slowly."""
    rng = np.random.default_rng(seed)
    actions, rows = int(rng.integers(1, 5)), []
    scale, ending = 10.0 ** rng.integers(-2, 3), rng.choice([0.01, 0.3, 1.0]) * ends
    for state in range(states):
        kept = rng.integers(actions)
        for action in range(actions):
            if holes and action != kept and rng.random() < 0.3:
                continue
            for chance in rng.dirichlet(np.ones(rng.integers(1, outcomes + 1))):
                to = int(state + rng.integers(-reach, reach + 1) if reach else rng.integers(states)) % states
                successor = None if rng.random() < ending / 3 else to
                reward = scale * (rng.normal() + seed % 3 - 1)
                rows.append(pacframe.Transition(state, action, to, reward, chance, successor))
    labels = {"states": range(states), "observations": range(states), "actions": range(actions)}
    return pacframe.Model.from_transitions(rows, [(0, 0, 0.5), (states - 1, states - 1, 0.5)], **labels)


def arrays(model):
    """P without the ends of episodes, and R with −∞ where an action is unavailable."""
    (states, actions), outcomes = model.shape, model.outcomes
    moves = np.zeros((states * actions, states + 1))
    np.add.at(moves, (outcomes.rows, outcomes.successor), outcomes.probability)
    return moves[:, :-1].reshape(states, actions, states), np.where(
        model.available, model.mean_reward, -np.inf
    )


def policy_values(model, policy, horizon=None, discount=None):
    moves, rewards = arrays(model)
    every = np.arange(len(moves))
    if horizon:
        values, steps = np.zeros(len(moves)), horizon
    else:
        last, steps = policy.table[-1], policy.starts[-1]
        values = np.linalg.solve(np.eye(len(moves)) - discount * moves[every, last], rewards[every, last])
    for step in reversed(range(steps)):
        played = policy.table[np.searchsorted(policy.starts, step, side="right") - 1]
        values = rewards[every, played] + (1 if horizon else discount) * moves[every, played] @ values
    return values


def optimal_values(model, horizon=None, discount=None):
    moves, rewards = arrays(model)
    values, every = np.zeros(len(moves)), np.arange(len(moves))
    if horizon:
        for _ in range(horizon):
            values = (rewards + moves @ values).max(axis=1)
        return values
    played = rewards.argmax(axis=1)
    while True:
        values = np.linalg.solve(np.eye(len(moves)) - discount * moves[every, played], rewards[every, played])
        worth = rewards + discount * moves @ values
        better = worth.max(axis=1) > worth[every, played] + 1e-14 * np.abs(values).max()
        if not better.any():
            return values
        played = np.where(better, worth.argmax(axis=1), played)

"""Ronca and De Giacomo's Lemmas 1 to 4 on random RDPs, and Lemmas 7 to 9 on their own families."""

import itertools
import math

import numpy as np
import pytest
from attrs import evolve

import pacframe
from pacframe import Model, Objective, Outcomes, Policy
from pacframe_automata.parameters import parameters
from pacframe_automata.pdfa import exploration_pdfa, induced_mdp
from pacframe_automata.tables import Problem, stop_probability, table_1
from pacframe_automata.transducer import isomorphism, minimal_transducer

SEEDS = range(6)


def random_rdp(seed, **options):
    return minimal_transducer(pacframe.open_model("random-rdp", {"states": 4, "seed": seed, **options}))


def dense(model):
    """The ideal MDP's transition probabilities."""
    outcomes, (states, actions) = model.outcomes, model.shape
    P = np.zeros((states * actions, states))
    np.add.at(P, (outcomes.rows, outcomes.successor), outcomes.probability)
    return P.reshape(states, actions, states)


def state_values(model, actions, gamma):
    states = np.arange(len(actions))
    return np.linalg.solve(
        np.eye(len(actions)) - gamma * dense(model)[states, actions], model.mean_reward[states, actions]
    )


def optimal_values(model, gamma):
    states, actions = model.shape
    return np.max(
        [
            state_values(model, np.array(each), gamma)
            for each in itertools.product(range(actions), repeat=states)
        ],
        axis=0,
    )


def table_for(model, gamma, epsilon):
    found = parameters(model)
    task = pacframe.Task(Objective(discount=gamma), epsilon)
    problem = Problem(task, len(model.actions), found.symbols, found.n, 1.0, 0.0, 0.0, 0.0)
    return {name: math.exp(value) for name, value in table_1(problem, found.n).items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_1_a_policy_of_the_ideal_mdp_keeps_its_value_on_histories(seed):
    model, gamma, depth = random_rdp(seed, observations=2), 0.2, 6
    actions = np.random.default_rng(seed).integers(2, size=len(model.states))
    policy, outcomes = Policy.from_steps(model.automaton, actions), model.outcomes

    def on_history(state, memory, left, optimal):
        """Sums over the tree of histories. Only the process sees `state`, and only the policy `memory`."""
        worth = dict.fromkeys(range(2) if optimal else [policy.action(memory)], 0.0)
        for action in worth if left else ():
            for index in range(*outcomes.offsets[2 * state + action : 2 * state + action + 2]):
                seen, reward = model.observations[outcomes.observation[index]], outcomes.reward[index]
                after = memory if optimal else policy.advance(memory, action, seen, reward)
                ahead = on_history(outcomes.successor[index], after, left - 1, optimal)
                worth[action] += outcomes.probability[index] * (reward + gamma * ahead)
        return max(worth.values())

    tail, memory = gamma**depth / (1 - gamma), policy.start("start")
    assert on_history(0, memory, depth, False) == pytest.approx(
        state_values(model, actions, gamma)[0], abs=tail
    )
    assert on_history(0, memory, depth, True) == pytest.approx(optimal_values(model, gamma)[0], abs=tail)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("gamma", "epsilon"), [(0.2, 0.3), (0.9, 0.1)])
def test_lemma_2_the_papers_iterations_on_an_approximate_mdp_lose_at_most_epsilon(seed, gamma, epsilon):
    model = random_rdp(seed)
    outcomes, share = model.outcomes, table_for(model, gamma, epsilon)["ε′"] / 2
    other = np.random.default_rng(seed).dirichlet([0.1] * 3, len(outcomes.offsets) - 1).ravel()
    mixed = evolve(outcomes, probability=(1 - share) * outcomes.probability + share * other)
    planner = pacframe.make("planner", "value-iteration", {"schedule": "paper"})
    policy = planner.plan(evolve(model, dynamics=mixed), Objective(discount=gamma), epsilon).policy
    assert (optimal_values(model, gamma) - state_values(model, policy.table[0], gamma)).max() <= epsilon


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_3_an_approximate_pdfa_induces_an_approximate_mdp(seed):
    model = random_rdp(seed)
    table, exact = table_for(model, 0.5, 0.5), exploration_pdfa(model, stop_probability(len(model.states)))
    noise = table["ε″"] * np.random.default_rng(seed).choice([-0.99, 0.99], exact.emission.shape)
    ideal, induced = (
        induced_mdp(exact),
        induced_mdp(evolve(exact, emission=exact.emission + noise * (exact.emission > table["ε″"]))),
    )
    assert isomorphism(ideal, model)
    assert pacframe.plan(ideal, discount=0.5).values[0] == pytest.approx(
        optimal_values(model, 0.5)[0], abs=1e-5
    )
    errors = np.bincount(
        ideal.outcomes.rows, np.abs(ideal.outcomes.probability - induced.outcomes.probability)
    )
    assert 0 < errors.max() <= table["ε′"]


def pdfa_distinguishability(pdfa, length):
    prefixes = [x for size in range(1, length + 1) for x in itertools.product(pdfa.alphabet, repeat=size)]
    chances = np.array([[pdfa.prefix_probability(x, q) for x in prefixes] for q in range(len(pdfa.states))])
    return min(np.abs(one - other).max() for one, other in itertools.combinations(chances, 2))


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_4_bounds_the_pdfa(seed):
    model, p = random_rdp(seed, observations=2), 0.1
    found, pdfa = parameters(model), exploration_pdfa(model, p)
    length = found.witness_length
    assert pdfa_distinguishability(pdfa, length) >= found.mu.value * (1 - p) ** length - 1e-12

    moves = np.zeros((found.n, found.n))
    np.add.at(moves, (np.arange(found.n)[:, np.newaxis], pdfa.target), pdfa.emission)
    visits = np.linalg.inv(np.eye(found.n) - moves)
    assert (visits[0] / visits.diagonal()).min() >= found.rho.value * (1 - p) ** found.n
    assert pdfa.emission[pdfa.emission > 0].min() == pytest.approx(found.eta * (1 - p) / 2)


@pytest.mark.parametrize("name", ["enemy-grid", "long-chain", "noisy-parity", "bandit", "random-rdp"])
def test_lemma_18_bounds_the_alphabet(name):
    model = pacframe.open_model(name)
    found = parameters(model)
    assert found.symbols == len(exploration_pdfa(model, 0.1).alphabet)
    assert found.symbols <= len(model.actions) * found.n * math.ceil(1 / found.eta)


def test_lemma_4_1_needs_the_witness_length_in_place_of_n():
    stay = {"slow": 0.99, "fast": 0.98}
    model = Model.from_transducer(
        "slow",
        [0],
        lambda state, _, seen: state if seen == "stay" else "fast",
        lambda state, _: {("stay", 0.0): stay[state], ("move", 0.0): 1 - stay[state]},
    )
    found, p = parameters(model), stop_probability(2)
    pdfa = exploration_pdfa(model, p)
    prefixes = [[(0, "stay", 0.0)] * length for length in range(1, 200)]
    actual = max(abs(pdfa.prefix_probability(x, 0) - pdfa.prefix_probability(x, 1)) for x in prefixes)
    assert found.mu.value == pytest.approx(max(0.99**k - 0.98**k for k in range(200)))
    assert found.mu.value * (1 - p) ** found.witness_length <= actual < found.mu.value * (1 - p) ** found.n


@pytest.mark.parametrize("name", ["rare-transition", "long-chain", "vanishing-chain"])
def test_lemmas_7_to_9_the_twins_policy_loses_a_whole_reward_on_some_history(name):
    gamma, (one, twin) = 0.5, (pacframe.open_model(name, {"i": i}) for i in (1, 2))
    policy = pacframe.plan(twin, discount=gamma).policy
    outcomes, losses = one.outcomes, []
    # These processes are Markov, so a history's loss is that of starting at its last observation.
    for seen, state in set(zip(outcomes.observation, outcomes.successor, strict=True)):
        there = evolve(one, start=Outcomes([0, 1], [1.0], [state], [seen], [0.0]))
        best = there.start_value(pacframe.plan(there, discount=gamma).values)
        losses.append(best - pacframe.value(policy, there, discount=gamma))
    assert max(losses) >= 1 - 1e-5
    assert (
        one.start_value(pacframe.plan(one, discount=gamma).values)
        - pacframe.value(policy, one, discount=gamma)
        < 0.05
    )

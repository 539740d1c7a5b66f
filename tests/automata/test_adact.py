import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacframe import Episodes, InputError
from pacframe_automata.adact import adact
from pacframe_automata.multisets import Multisets
from pacframe_automata.pdfa import Pdfa, learn_pdfa
from pacframe_automata.strings import FIRST_SYMBOL, Strings, Traces

EVEN_A = Pdfa.from_edges(
    "even",
    {
        ("even", "a"): (0.6, "odd"),
        ("even", "b"): (0.1, "even"),
        ("odd", "a"): (0.2, "even"),
        ("odd", "b"): (0.7, "odd"),
    },
)
samples = st.lists(st.text("abc", max_size=6), min_size=1, max_size=30)


def stated_test(u, v, delta_0):
    """AdaCT's test, as (largest difference, threshold)."""
    counts = [
        Counter((string + "$")[:length] for string in multiset for length in range(1, len(string) + 2))
        for multiset in (u, v)
    ]
    difference = max(abs(counts[0][x] / len(u) - counts[1][x] / len(v)) for x in counts[0] | counts[1])
    prefixes = counts[0].total() + counts[1].total()
    return difference, math.sqrt(2 / min(len(u), len(v)) * math.log(8 * prefixes / delta_0))


def stated_adact(n, delta, sample):
    """Reads every string again for each candidate."""
    alphabet = list(dict.fromkeys("".join(sample)))
    delta_0, safe, edges = delta / (n * (n * len(alphabet) + len(alphabet) + 1)), [sample], {}
    while True:
        waiting = defaultdict(list)
        for string in sample:
            state = 0
            for position, symbol in enumerate(string):
                if (state, symbol) not in edges:
                    waiting[state, symbol].append(string[position + 1 :])
                    break
                state = edges[state, symbol]
        if not waiting:
            return edges
        edge = min(waiting, key=lambda edge: (-len(waiting[edge]), edge[0], alphabet.index(edge[1])))
        tests = [stated_test(waiting[edge], multiset, delta_0) for multiset in safe]
        alike = [state for state, (difference, threshold) in enumerate(tests) if difference <= threshold]
        if alike or len(safe) == n:
            edges[edge] = min(alike or range(n), key=lambda state: tests[state][0])
        else:
            edges[edge] = len(safe)
            safe.append(waiting[edge])


def compiled_test(strings, groups, delta_0):
    """The last group against each earlier one."""
    multisets = Multisets(strings)
    for number, members in enumerate(groups):
        if number:
            multisets.promote()
        multisets.set_candidate(members, strings.starts[members])
        found = multisets.compare(np.arange(number), delta_0)
    return np.column_stack(found)


@given(samples, samples, samples)
def test_the_compiled_test_equals_its_statement(first, second, candidate):
    strings, _ = Strings.of(first + second + candidate)
    groups = np.split(np.arange(len(strings.starts)), [len(first), len(first) + len(second)])
    expected = [stated_test(candidate, safe, 0.01) for safe in (first, second)]
    assert compiled_test(strings, groups, 0.01) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n", [2, 6])
def test_the_compiled_learner_equals_its_statement(seed, n):
    random = np.random.default_rng(seed)
    chances = 0.7 * random.dirichlet([0.3] * 3, 4)
    edges = {(q, "abc"[s]): (chances[q, s], int(random.integers(4))) for q in range(4) for s in range(3)}
    sample = ["".join(string) for string in Pdfa.from_edges(0, edges).sample(1500, seed)]
    learned = {edge: target for edge, (_, target) in learn_pdfa(sample, n, 0.5).edges().items()}
    assert learned == stated_adact(n, 0.5, sample)


def test_a_time_limit_alone_does_not_make_multisets_differ():
    step = ("a", "o", 0.0)
    strings = Traces.of(
        Episodes.from_lists([("o", [step] * 2, False)] * 9 + [("o", [step] * 5, False)] * 9)
    ).strings
    [[distance, _]] = compiled_test(strings, [np.arange(9), np.arange(9, 18)], 0.01)
    assert distance == 0


def test_learns_a_pdfa_from_plain_strings():
    learned = learn_pdfa(EVEN_A.sample(20_000), max_states=5)
    assert len(learned.states) == 2
    for string in ("", "a", "ab", "aab", "bab"):
        assert learned.probability(string) == pytest.approx(EVEN_A.probability(string), abs=0.01)


def test_the_cap_on_states_is_recorded():
    strings, alphabet = Strings.of(EVEN_A.sample(5_000))
    assert (adact(1, 0.05, strings).capped, adact(2, 0.05, strings).capped) == (True, False)
    assert len(strings.kinds) == FIRST_SYMBOL + len(alphabet)


def test_empty_strings_count():
    assert learn_pdfa(["", "", "", "a"], 1).probability("") == pytest.approx(4 / 5)
    assert learn_pdfa([""], 3).sample(2) == [(), ()]


def test_probabilities_of_strings_and_prefixes():
    assert EVEN_A.prefix_probability("ab") == pytest.approx(0.6 * 0.7)
    assert EVEN_A.probability("ab") == pytest.approx(0.6 * 0.7 * 0.1)
    assert EVEN_A.probability("b", state=1) == pytest.approx(0.7 * 0.1)
    assert EVEN_A.prefix_probability("ax") == 0


def test_samples_follow_the_probabilities():
    frequencies = Counter(EVEN_A.sample(50_000, seed=1))
    for string, count in frequencies.most_common(6):
        assert count / 50_000 == pytest.approx(EVEN_A.probability(string), abs=0.005)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: learn_pdfa([], 2), "no strings"),
        (lambda: learn_pdfa(["a"], 0), "max_states"),
        (lambda: Pdfa.from_edges(0, {(0, "a"): (0.7, 0), (0, "b"): (0.7, 0)}), "state 0 sum to 1.4"),
        (lambda: Pdfa.from_edges(0, {(0, "a"): (-0.1, 0)}), "no probability"),
        (
            lambda: Pdfa.from_edges(0, {(0, "a"): (0.5, 1), (1, "a"): (1.0, 1)}).sample(1),
            "state 1 never ends",
        ),
    ],
)
def test_bad_input_is_named(job, message):
    with pytest.raises(InputError, match=message):
        job()

"""Other planners. Each function builds its peer's model, which is not timed, and returns the job to time.

A job returns the values that the peer found.
"""

import numpy as np
from scipy import sparse


def quantecon(transitions, rewards, epsilon, discount=None, horizon=None):
    from quantecon.markov import DiscreteDP, backward_induction

    if sparse.issparse(transitions):
        pairs = np.divmod(np.arange(rewards.size), rewards.shape[1])
        problem = DiscreteDP(rewards.ravel(), transitions, discount or 1, *pairs)
    else:
        problem = DiscreteDP(rewards, transitions, discount or 1)
    if horizon:
        return lambda: backward_induction(problem, horizon)[0][0]
    return lambda: problem.solve("modified_policy_iteration", epsilon=epsilon, max_iter=10**7).v


def storm(transitions, rewards, epsilon, discount=None, horizon=None):
    """Storm's default solver, whose stopping rule proves nothing. A discount is a chance of stopping."""
    import stormpy

    states, actions = rewards.shape
    stopping = np.full((rewards.size, 1), 1 - (discount or 1))
    rows = sparse.hstack([(discount or 1) * transitions, sparse.csr_matrix(stopping)]).tocsr().tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](0, 0, 0, False, True, 0)
    columns = rows.row.tolist(), rows.col.tolist(), rows.data.tolist()
    builder.add_next_values(*columns, list(range(0, rewards.size, actions)))
    builder.new_row_group(rewards.size)
    builder.add_next_value(rewards.size, states, 1.0)
    labels = stormpy.models.StateLabeling(states + 1)
    for label, state in (("init", 0), ("stopped", states)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    paid = stormpy.models.SparseRewardModel[float](
        optional_state_action_reward_vector=[*rewards.ravel().tolist(), 0.0]
    )
    model = stormpy.models.SparseMdp[float](
        stormpy.models.SparseModelComponents[float](builder.build(), labels, {"": paid})
    )
    (formula,) = stormpy.parse_properties(f"Rmax=? [C<={horizon}]" if horizon else 'Rmax=? [F "stopped"]')
    return lambda: stormpy.model_checking(model, formula).get_finite_value_vector()[:-1]


def mdpsolver(transitions, rewards, epsilon, discount):
    import mdpsolver

    def nested(column):
        rows = [row.tolist() for row in np.split(column, transitions.indptr[1:-1])]
        return [rows[first : first + rewards.shape[1]] for first in range(0, len(rows), rewards.shape[1])]

    lists = {"tranMatProbs": nested(transitions.data), "tranMatColumns": nested(transitions.indices)}
    solver = mdpsolver.model()
    solver.mdp(discount=discount, rewards=rewards.tolist(), **lists)

    def job():
        """Good for one timing: a second call would start from the first one's answer."""
        solver.solve(tolerance=epsilon, parallel=False)
        return solver.getValueVector()

    return job

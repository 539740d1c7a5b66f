import subprocess
import sys

import pytest

SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
import scipy.sparse, pacframe

def sparse_file(name, size):
    with open(name, "wb") as file:
        file.truncate(size)
    return name

learn, plan, many = pacframe.learn, pacframe.plan, 10**7 + 1
jobs = {
    "states": lambda: plan("random-mdp", horizon=2, options={"states": 10**8}),
    "states in arrays": lambda: pacframe.Model.from_arrays(scipy.sparse.csr_array((many, many)), [[0]]),
    "actions": lambda: learn("random-mdp", horizon=2, options={"actions": 10**5}),
    "outcomes": lambda: learn("random-mdp", horizon=2, options={"states": 10**6, "successors": 100}),
    "horizon": lambda: learn("river-swim", horizon=10**9),
    "discount": lambda: learn("river-swim", discount=1 - 1e-9),
    "steps by states": lambda: learn("random-mdp", horizon=10**6, options={"states": 10**4}),
    "JSON": lambda: plan(sparse_file("model.json", 10**9), horizon=2),
    "DOT": lambda: plan(sparse_file("model.dot", 10**8), horizon=2),
    "POMDP": lambda: learn(sparse_file("model.pomdp", 10**8), horizon=2),
    "policy": lambda: pacframe.load_policy(sparse_file("policy.json", 10**9)),
    "log": lambda: pacframe.fit(sparse_file("log.csv", 5 * 10**9), horizon=2),
}
for name, job in jobs.items():
    try:
        job()
        print(name, "was accepted")
    except pacframe.LimitError as error:
        print(name, "refused" if "limit" in str(error) else error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set with Linux's RLIMIT_AS")
def test_input_past_each_limit_is_refused_within_two_gigabytes(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert [line.split()[-1] for line in ran.stdout.splitlines()] == ["refused"] * 12, ran.stdout

"""Kills runs at random moments and resumes them. It forks, so that a run costs no start-up.

It prints, for each kind of environment, the folders of the runs that it killed and then finished.
"""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

import worlds

import pacframe
from pacframe.running import player, run

KILLS = 20
# Most of the time then goes to saving, where a kill could do harm.
run.CHECKPOINT_SECONDS, run._WORK_PER_SAVE, player.PIECE_SECONDS = 0.0, 1, 0.001

JOBS = {
    "built-in": lambda out: pacframe.learn("river-swim", horizon=10, max_steps=1500, out=out, resume=True),
    "seeded": lambda out: pacframe.learn(worlds.Corridor(), horizon=8, max_steps=1500, out=out, resume=True),
    "device": lambda out: pacframe.learn(
        worlds.broker(tally=f"{out}.tally", delay=1e-5),
        markov=True,
        horizon=4,
        epsilon=0.001,
        max_steps=600,
        out=out,
        resume=True,
        save_episodes=False,
    ),
}


def killed(job, out, seconds):
    if not (child := os.fork()):
        job(out)
        os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert status == 0 or os.WIFSIGNALED(status), "the run failed"
    return status != 0


def main(folder):
    dice, found = random.Random(0), {}
    for name, job in JOBS.items():
        job(folder / f"{name}-warm")
        began = time.monotonic()
        job(folder / f"{name}-unbroken")
        seconds, kills = time.monotonic() - began, []
        while sum(kills) < KILLS:
            out = folder / f"{name}-{len(kills)}"
            kills.append(sum(killed(job, out, dice.uniform(0, seconds / 3)) for _ in range(5)))
            job(out)
        found[name] = kills
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

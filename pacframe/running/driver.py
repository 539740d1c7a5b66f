"""The one loop: explore, learn, propose, evaluate, certify. It knows no recipe or component by name."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

from attrs import evolve

from pacframe.components import provided_by
from pacframe.episodes import Episodes
from pacframe.errors import (
    ComponentError,
    DeclarationError,
    EnvironmentFailed,
    InputError,
    Interrupted,
    LimitError,
    UnusableValue,
)
from pacframe.model import Model
from pacframe.protocols import Candidates, Evaluation, Phase, Request, View
from pacframe.result import Result
from pacframe.running.certify import certify
from pacframe.running.meter import EXPLORER
from pacframe.running.run import Run
from pacframe.vocabulary import Need

Answer = TypeVar("Answer")

_MAX_IDLE_ROUNDS = 3
_NO_OPTIMUM = (
    "Stopped, since nothing in this run bounds the optimum closely enough. Add an evaluator that does, "
    f"such as confidence-set, or give {Need.BUDGET}."
)


def drive(run: Run) -> Generator[Result, None, None]:
    """Yields one result a round, until the target is met or the budget is spent."""
    first_round = run.round
    try:
        if run.finished and run.result is not None:
            run.publish(run.result)
            yield run.result
        while not run.finished:
            yield _round(run)
    except GeneratorExit:  # the caller has seen enough
        run.save()
        raise
    except (LimitError, MemoryError) as error:
        if run.result is None:
            raise
        stated = isinstance(error, LimitError)
        yield run.abandon(f"Stopped at a limit: {error}" if stated else "Stopped, since the memory ran out.")
    except DeclarationError:
        run.retract()
        raise
    except (EnvironmentFailed, InputError) as error:
        resumable = isinstance(error, EnvironmentFailed | UnusableValue)
        if not (run.live and (resumable or run.round > first_round)):
            raise
        # An environment's own message may quote bytes that were not decoded, which JSON cannot hold.
        error.result = run.abandon(str(error).encode(errors="backslashreplace").decode())
        if run.saves and resumable:
            error.args = (f"{error}\nThe run is saved: repeat it with --resume (resume=True) to go on.",)
        raise
    except (KeyboardInterrupt, SystemError) as error:
        if not _is_ctrl_c(error):
            raise
        interrupted = Interrupted()
        interrupted.result = run.abandon("Interrupted.")
        raise interrupted from None
    finally:
        run.close()


def _is_ctrl_c(error: BaseException | None) -> bool:
    """Numba reports a Ctrl-C that arrives as a kernel returns as the cause of a SystemError."""
    return isinstance(error, KeyboardInterrupt) or (
        isinstance(error, SystemError) and _is_ctrl_c(error.__cause__)
    )


def _round(run: Run) -> Result:
    lineup, episodes_before = run.lineup, run.data.episodes_played
    view = run.view()
    phase = _serve(run, EXPLORER, lineup.explorer, view, Phase)
    view = evolve(view, phase=evolve(phase, last=phase.last or run.meter.left(EXPLORER).spent))
    model = lineup.learner.learn(run.seen_by("learner", view))
    view = evolve(view, learned=_expect(run, "learner", model, Model))
    candidates = lineup.policy_class.propose(run.seen_by("policy_class", view), lineup.planner)
    view = evolve(view, proposed=_expect(run, "policy_class", candidates, Candidates))
    found = [_serve(run, slot, lineup.evaluator(slot), view, Evaluation) for slot in lineup.evaluators]
    exhausted = bool(found) and all(each.exhausted for each in found)
    for slot in lineup.checks:  # they have no share of δ, so no bound of theirs may count
        checked = _serve(run, slot, lineup.evaluator(slot), view, Evaluation)
        found.append(evolve(checked, intervals=None, optimum=None, baseline=None))

    run.idle_rounds = run.idle_rounds + 1 if run.data.episodes_played == episodes_before else 0
    if lineup.evaluators and run.live and run.task.goal == "optimum" and not run.task.budget.limited:
        evaluations = found[: len(lineup.evaluators)]
        if any(Need.OPTIMISTIC_POLICY in provided_by(each.component) for each in lineup.members.values()):
            _refuse_without_lower_bound(run, evaluations)
        elif _out_of_reach(run, view, evaluations):
            exhausted, found[0] = True, evolve(found[0], notes=(*found[0].notes, _NO_OPTIMUM))
    final = view.phase.last or exhausted or run.meter.left("").spent or run.idle_rounds >= _MAX_IDLE_ROUNDS
    result = certify(view, found, run.ledger, run.declared, run.live, final)
    status = result.certificate.status
    settled = lineup.recipe.stops_when_converged and not any(each.pending for each in found)
    return run.end_round(result, phase, final or status == "certified" or (status == "converged" and settled))


def _refuse_without_lower_bound(run: Run, found: list[Evaluation]) -> None:
    """A live run stops only on a lower bound that rests on declared facts."""
    if all(
        each.optimum is not None if each.intervals is None else not each.assumes <= run.declared
        for each in found
    ):
        raise InputError(
            "No evaluator of this run proves a lower bound from the declared facts, so it would never stop. "
            f"Add monte-carlo, or give {Need.MARKOV} or {Need.BUDGET}."
        )


def _out_of_reach(run: Run, view: View, found: list[Evaluation]) -> bool:
    """Whether nothing bounds the optimum closely enough for any candidate to close the gap."""
    task = run.task
    intervals = [each.intervals for each in found if each.intervals is not None]
    if not intervals or any(each.optimum is not None for each in found):
        return False
    least, most = max(each[:, 0].max() for each in intervals), min(each[:, 1].max() for each in intervals)
    upper = min(
        run.ledger.upper, run.spec.value_range(task.objective)[1], least + view.candidates.slack.value
    )
    return bool(upper - max(most, run.ledger.lower) > task.epsilon)


def _serve(run: Run, slot: str, component: Any, view: View, wanted: type[Answer]) -> Answer:
    """Plays what a component asks for, until it answers."""
    played: Episodes | None = None
    state = run.states.setdefault(slot, {})
    while isinstance(answer := component.advance(run.seen_by(slot, view), state, played), Request):
        if played is not None and not len(played):
            if slot == EXPLORER:
                return _expect(run, slot, Phase(last=True), wanted)
            raise ComponentError(
                f"{run.lineup.members[slot].name!r} asked for episodes after the budget was spent."
            )
        played = run.meter.play(answer, slot)
    return _expect(run, slot, answer, wanted)


def _expect(run: Run, slot: str, answer: object, wanted: type[Answer]) -> Answer:
    if not isinstance(answer, wanted):
        raise ComponentError(
            f"{run.lineup.members[slot].name!r} returned {answer!r}, not a {wanted.__name__}."
        )
    return answer

"""A result, for a person to read."""

from collections.abc import Iterator

import click

from pacframe.cli.console import counted, print_rows, printable
from pacframe.display import percentage
from pacframe.model import Model, Outcomes
from pacframe.result import Result

_LISTED_STATES = 24
_LISTED_EDGES = 4
_LISTED_GAPS = 5


def print_summary(result: Result, out: str | None) -> None:
    found = result.certificate
    colour = {"certified": "green", "converged": "cyan", "incomplete": "yellow"}[found.status]
    click.echo(f"{click.style(found.status, fg=colour, bold=True)}: {printable(found.verdict)}")
    print_rows(_rows(result, out))
    if result.rounds and result.model.memory is not None and not result.model.memory.is_markov:
        _print_automaton(result)


def _rows(result: Result, out: str | None) -> Iterator[tuple[str, object]]:
    found, goal = result.certificate, result.provenance.get("goal")
    if goal and found.horizon:
        yield "goal", f"values are the probability of reaching {goal} within {found.horizon} steps"
    yield "lower", f"{found.lower:.6g}  (the policy is worth at least this)"
    yield "upper", f"{found.upper:.6g}  (no policy is worth more)"
    if found.condition:
        yield (
            "conditional",
            f"[{found.conditional_lower:.6g}, {found.conditional_upper:.6g}] if {found.condition}",
        )
    if found.estimate is not None:
        yield "estimate", f"{found.estimate:.6g}"
    if found.baseline is not None:
        verdict = "provably beats it" if found.beats_baseline else "is not proven to beat it"
        yield "baseline", f"{found.baseline:.6g}  (the log's mean return; the policy {verdict})"
    if goal:
        yield (
            "shortest",
            " ".join(map(str, result.witness)) if result.witness else f"{goal} was never reached",
        )
    yield "data", f"{counted(found.episodes, 'episode')}, {counted(found.steps, 'step')}"
    memory = result.model.memory
    kind = "the last observation" if memory is not None and memory.is_markov else "a learned memory"
    states = counted(len(result.model.states), "state")
    yield "model", f"{states} ({kind}), by the recipe {result.provenance.get('recipe')}"
    if found.baseline is not None and (missing := result.missing):
        listed = ", ".join(f"{action} in {state}" for state, action in missing[:_LISTED_GAPS])
        yield (
            "no data",
            listed + (f" and {len(missing) - _LISTED_GAPS:,} more" if len(missing) > _LISTED_GAPS else ""),
        )
    yield "assumes", "; ".join(found.assumptions)
    yield from (("note", note) for note in found.notes)
    if out:
        yield "saved", out


def _print_automaton(result: Result) -> None:
    """The states that the policy visits, in the order that it meets them, each with its action's outcomes."""
    model, policy = result.model, result.policy
    outcomes, start = model.outcomes, model.start
    click.echo("\nThe learned automaton, along the policy:")
    _print_edges("start", model, start, range(len(start.successor)))
    # The policy may come from an earlier round, with another memory, so the two are followed side by side.
    firsts = zip(start.successor.tolist(), start.observation.tolist(), strict=True)
    queue = [(state, policy.start(model.observations[seen]), 0) for state, seen in firsts]
    listed: set[int] = set()
    for state, memory, step in queue:
        if state in listed or step == result.certificate.horizon:
            continue
        if len(listed) == _LISTED_STATES:
            click.echo("  … `pacframe report` shows more.")
            break
        listed.add(state)
        action = policy.action(memory, step)
        row = state * len(model.actions) + model.actions.code(action)
        edges = range(outcomes.offsets[row], outcomes.offsets[row + 1])
        _print_edges(f"in {model.states[state]}, play {action}", model, outcomes, edges)
        for at in edges:
            if outcomes.successor[at] >= 0:
                held = policy.advance(
                    memory, action, model.observations[outcomes.observation[at]], outcomes.reward[at]
                )
                queue.append((int(outcomes.successor[at]), held, step + 1))


def _print_edges(title: str, model: Model, outcomes: Outcomes, edges: range) -> None:
    parts = []
    for at in sorted(edges, key=lambda at: -outcomes.probability[at])[:_LISTED_EDGES]:
        target, paid = int(outcomes.successor[at]), outcomes.reward[at]
        seen = f"{model.observations[outcomes.observation[at]]}{f' (reward {paid:.3g})' if paid else ''}"
        chance = percentage(outcomes.probability[at])
        parts.append(f"{chance} {seen} → {model.states[target] if target >= 0 else 'end'}")
    click.echo(
        printable(f"  {title}: {' | '.join(parts + ['…'] * (len(edges) > _LISTED_EDGES)) or 'no data'}")
    )

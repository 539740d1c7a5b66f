"""A result, for a person to read."""

from collections.abc import Iterator

import click

from pacframe.cli.console import print_rows, printable
from pacframe.result import Result

_LISTED_STATES = 24
_LISTED_EDGES = 4
_LISTED_GAPS = 5


def print_summary(result: Result, out: str | None) -> None:
    found = result.certificate
    colour = {"certified": "green", "converged": "cyan", "incomplete": "yellow"}[found.status]
    click.echo(f"{click.style(found.status, fg=colour, bold=True)}: {printable(found.verdict)}")
    print_rows(_rows(result, out))
    if result.model.memory is not None and not result.model.memory.is_markov:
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
    yield "data", f"{found.episodes:,} episodes, {found.steps:,} steps"
    memory = result.model.memory
    kind = "the last observation" if memory is not None and memory.is_markov else "a learned memory"
    yield (
        "model",
        f"{len(result.model.states):,} states ({kind}), by the recipe {result.provenance.get('recipe')}",
    )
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
    """The states that the policy visits, in the order that it meets them, each with the action's outcomes."""
    model, policy = result.model, result.policy
    outcomes, actions = model.outcomes, len(model.actions)
    # The policy may come from an earlier round, with another memory, so the two are followed side by side.
    firsts = zip(model.start.successor.tolist(), model.start.observation.tolist(), strict=True)
    queue = [(state, policy.start(model.observations[seen]), 0) for state, seen in firsts]
    listed: set[int] = set()
    click.echo("\nThe learned automaton, along the policy (state: action → observation, chance, next state):")
    for state, memory, step in queue:
        if state in listed or step == result.certificate.horizon:
            continue
        if len(listed) == _LISTED_STATES:
            click.echo("  … `pacframe report` draws the rest.")
            break
        listed.add(state)
        action = policy.action(memory, step)
        row = state * actions + model.actions.code(action)
        edges = sorted(
            range(outcomes.offsets[row], outcomes.offsets[row + 1]), key=lambda at: -outcomes.probability[at]
        )
        parts = []
        for at in edges:
            seen, target = model.observations[outcomes.observation[at]], int(outcomes.successor[at])
            parts.append(
                f"{seen} {outcomes.probability[at]:.2f} {model.states[target] if target >= 0 else 'end'}"
            )
            if target >= 0:
                queue.append((target, policy.advance(memory, action, seen, outcomes.reward[at]), step + 1))
        shown = " | ".join(parts[:_LISTED_EDGES] + ["…"] * (len(parts) > _LISTED_EDGES)) or "no data"
        click.echo(printable(f"  {model.states[state]!s:>3}: {action} → {shown}"))

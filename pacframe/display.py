"""How things are shown to a person."""


def percentage(chance: float) -> str:
    """Only what is impossible or certain reads as 0% or 100%."""
    if 0 < chance < 1e-4:
        return "<0.01%"
    if 0.995 <= chance < 1 - 1e-9:
        return ">99%"
    return f"{chance:.0%}" if chance >= 0.1 else f"{100 * chance:.2g}%"


class Displayable:
    """Notebook display, drawn by whichever plugin implements `pacframe_render`."""

    def _repr_html_(self) -> str | None:
        from pacframe.registry import default_registry

        html: str | None = default_registry().hook.pacframe_render(subject=self, standalone=False)
        return html

"""Notebook display, drawn by whichever plugin implements `pacframe_render`."""


class Displayable:
    def _repr_html_(self) -> str | None:
        from pacframe.registry import default_registry

        html: str | None = default_registry().hook.pacframe_render(subject=self, standalone=False)
        return html

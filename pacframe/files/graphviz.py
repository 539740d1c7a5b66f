"""What the plugins that read, write and draw DOT share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO


def dot_string(text: str) -> str:
    """A quoted DOT string that Graphviz shows as `text`: it reads backslashes and entities in labels."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
    return f'"{escaped}"'


@contextmanager
def captured_messages() -> Iterator[IO[bytes]]:
    """Graphviz writes its errors, and its fonts' warnings, straight to the process's standard error."""
    with TemporaryFile() as messages:
        original = os.dup(2)
        os.dup2(messages.fileno(), 2)
        try:
            yield messages
        finally:
            os.dup2(original, 2)
            os.close(original)

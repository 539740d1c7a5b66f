"""The files that pacframe writes; docs/formats.md specifies them."""

"""Readers turn their source into a `Table`, and `assemble` turns any table into `Episodes`."""

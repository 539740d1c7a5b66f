"""A pacframe plugin."""

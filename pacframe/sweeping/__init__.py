"""Runs every combination that an experiment file lists."""

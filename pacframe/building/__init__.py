"""The ways to build a Model, each with the checks that its input needs."""

"""Loads a running gateway from outside, with other projects' traffic generators."""


class RigError(Exception):
    """A run cannot go on. The message is meant for the user."""

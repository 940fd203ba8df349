"""The exception for bad input. Any other exception is a bug."""


class InputError(ValueError):
    """A cloud, file or setting cannot be used. The message says why, and what to change."""

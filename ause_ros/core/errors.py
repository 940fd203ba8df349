"""The one exception that means "mend your input", as opposed to "report a bug"."""


class InputError(ValueError):
    """A cloud, file or setting cannot be used. The message names the cause and the cure."""

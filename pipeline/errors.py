"""The error and the warning that users are meant to read."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the file, place and cause."""


class InputWarning(UserWarning):
    """Part of the input was skipped or replaced. The message says how much, and why."""

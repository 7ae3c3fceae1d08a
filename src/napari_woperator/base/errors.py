"""The exceptions that front ends turn into a sentence."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and says what to do."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""

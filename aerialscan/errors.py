"""The errors that a user can act on. Each message names the file, the cause and the remedy."""

NOTICE = 25
"""The log level of what the command says by default, although it is no warning."""


class AerialscanError(Exception):
    """Base of every error that is reported without a traceback."""


class UsageError(AerialscanError):
    """The call itself is wrong, whatever the files hold."""


class SceneError(AerialscanError):
    """A raster cannot be scanned correctly."""


class ModelError(AerialscanError):
    """A model cannot be found, or does not fit the task."""


class DataError(AerialscanError):
    """A vector file, result or label folder cannot be used."""


class NoImageryError(SceneError):
    """A scan saw no imagery at all, so it cannot say that nothing is there."""


class OutputError(AerialscanError):
    """A result cannot be written without harm."""

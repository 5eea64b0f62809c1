"""Errors that the command line reports as a message and an exit status, without a traceback."""


class EthobotError(Exception):
    """Base class of errors whose message is written for the user."""

    exit_status = 1


class InputError(EthobotError):
    """A key, value or file is not valid. The message names it and states what is expected."""

    exit_status = 2


class UnsupportedFileError(InputError):
    """A file is of a type that this reader does not handle. A directory scan skips it."""


class RunError(EthobotError):
    """The input was valid, but the run failed."""

"""What costd raises. A message names the cause and the fix."""


class CostdError(Exception):
    """The base of all the others."""


class InvalidArgumentError(CostdError, ValueError):
    """A model, a feed or an argument must change."""


class NotFoundError(CostdError, LookupError):
    """There is no such model, measurement, variable or row."""


class MissingFileError(NotFoundError, FileNotFoundError):
    """There is no such file."""


class TooLargeError(CostdError):
    """The work passes a limit of size, memory or time."""


class UnavailableError(CostdError, RuntimeError):
    """The machine must change: no such device, no server, a full disk, a worker that crashed."""


class AccessError(CostdError, PermissionError):
    """The server wants a login, or a role that this one lacks."""


class TimedOutError(CostdError, TimeoutError):
    """A call or a job passed its deadline."""


class UnknownCostError(CostdError, LookupError):
    """The cost that was asked for was not measured."""


class InternalError(CostdError):
    """A fault in costd itself."""


class CostdWarning(UserWarning):
    """A notice from a call that has no report to carry it."""

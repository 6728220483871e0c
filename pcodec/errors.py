"""The errors that pcodec raises on purpose. Each message is one line, fit to show a user."""

from collections.abc import Iterator
from contextlib import contextmanager


class PcodecError(Exception):
    """The base of every error here. `path` is the file at fault, once that is known."""

    def __init__(self, cause: str, path: object = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = path

    def __str__(self) -> str:
        return self.cause if self.path is None else f"{self.path}: {self.cause}"


class FileError(PcodecError):
    """A file cannot be opened, or may not be written."""


class FormatError(PcodecError):
    """A file is empty, cut short, damaged or of another kind."""


class CloudError(PcodecError):
    """A cloud holds nothing to code, or is past a limit."""


class WeightsError(PcodecError):
    """Weights are unusable, or are not those that a file was made with."""


class DeviceError(PcodecError):
    """The device that was asked for is not there."""


class ClusterError(PcodecError):
    """A Dask cluster cannot be reached, or cannot do the work."""


class OptionError(PcodecError, ValueError):
    """An option is out of range, or contradicts another."""


class DatasetError(PcodecError):
    """A data set is missing, or is not the one named."""


class TrainingError(PcodecError):
    """A training run cannot start or go on."""


@contextmanager
def blaming(path: object, only: type[Exception] = Exception) -> Iterator[None]:
    """Name `path` in any error that names no file yet, or `only` in some, and make the system's errors ours."""
    try:
        yield
    except PcodecError as error:
        if error.path is None and isinstance(error, only):
            error.path = path
        raise
    except OSError as error:
        raise as_file_error(error, path) from error


def as_file_error(error: OSError, path: object) -> FileError:
    cause = error.strerror or str(error)
    return FileError(cause[:1].lower() + cause[1:], path)


def require_possible(possible: bool, cause: str) -> None:
    """For the contents of a `.pcz` file."""
    if not possible:
        raise FormatError(f"the file is damaged: {cause}")

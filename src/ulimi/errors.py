"""The errors that Ulimi raises on purpose. Each message names the file, if any, and the cause."""


class UlimiError(Exception):
    """Anything that the user can put right."""


class UsageError(UlimiError, ValueError):
    """A wrong argument, such as a language that the model does not have."""


class InputError(UlimiError):
    """One input cannot be read. The others in a batch are still answered."""


class AudioError(InputError):
    """A recording cannot be decoded."""


class LatticeError(InputError):
    """A lattice or transcript file is malformed."""


class CorpusError(UlimiError):
    """A corpus, key or score file cannot be used."""


class ModelError(UlimiError):
    """A model or its encoder cannot be found, read or written."""


class WorkerError(UlimiError):
    """A worker process or a cluster cannot do its part."""

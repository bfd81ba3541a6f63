"""The exceptions. A bad keyword is a plain TypeError or ValueError, and a missing model file a FileNotFoundError."""


class Error(Exception):
    """What all of opsplit's own exceptions derive from."""


class ModelError(Error, ValueError):
    """The model cannot be read, or does not fit the sizes given for it."""


class TargetError(Error, ValueError):
    """The system cannot be loaded, or cannot price this model."""


class PlanError(Error, ValueError):
    """No plan meets the request, or a plan is damaged or for another model."""


class StudyError(Error, ValueError):
    """A sweep makes no sense as it is set up."""


class OutputError(Error, OSError):
    """A file cannot be written. Nothing was left half-written."""

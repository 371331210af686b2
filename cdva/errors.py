"""The errors that bad input causes. Each message is one line that names the file and the cause."""


class CdvaError(Exception):
    """A fault in the input or the set-up, as opposed to a bug."""


class VideoError(CdvaError):
    """A video or image cannot be read."""


class DescriptorError(CdvaError):
    """A descriptor is damaged, or is none."""


class ModelError(CdvaError):
    """Weights or tables are missing, or two descriptors were made with different ones."""

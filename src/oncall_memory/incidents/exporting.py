"""The names that the package's front still takes from here."""

from oncall_memory.incidents.transfer import Format, Transfer

export = Transfer.export

__all__ = ["Format", "export"]

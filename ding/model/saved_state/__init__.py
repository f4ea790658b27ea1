"""A module's attributes as JSON and arrays, and back. docs/formats.md lists the encoding.

Reading never imports or calls what a checkpoint names. Plain data is rebuilt. Any other object is restored in place,
so the constructor has to have made it. A value's path, such as `self.history[3]`, identifies it.
"""

from ding.model.saved_state.changed_data import changed_data
from ding.model.saved_state.reading import Reader
from ding.model.saved_state.writing import Writer

__all__ = ["Reader", "Writer", "changed_data"]

"""Find the camera's field of view: the circle that holds the retina."""

from fundus_runtime.field.search import find_field
from fundus_runtime.field.second import second_fields
from fundus_runtime.field.shape import Field

__all__ = ["Field", "find_field", "second_fields"]

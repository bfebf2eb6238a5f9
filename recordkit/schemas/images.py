"""Images under the usual key, with no label that we know. A detection record without its box keys looks like this."""

from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import IMAGE_KEYS


class Images(KeyedSchema):
    name = "images"
    task = "unlabelled"
    keys = IMAGE_KEYS


IMAGES = Images()

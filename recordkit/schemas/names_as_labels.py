"""Records whose writer put the class names under the key of the class ids."""

from __future__ import annotations

from recordkit.core.sample import Defect, Features
from recordkit.schemas.contents import Contents, Mistake
from recordkit.schemas.images import CLASSIFICATION
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.schema import Schema

DIAGNOSIS = "names-as-labels"


class NamesAsLabels(KeyedSchema):
    is_miswritten = True

    def __init__(self, meant: KeyedSchema) -> None:
        self._meant, key = meant, meant.class_key or ""
        self.name, self.task, self.first_label = f"{meant.name}-names", meant.task, meant.first_label
        self.keys = {role: own for role, own in meant.keys.items() if role not in ("label", "labels")}
        self.keys["names" if meant.is_detection else "label_name"] = key
        message = f"The records have class names under {key}, where trainers expect ids. A conversion numbers them."
        defect = Defect("wrong-type", f"{key} holds bytes values, not int64")
        self.contents = Contents(mistake=Mistake(DIAGNOSIS, message, defect))

    def recognise(self, features: Features) -> Schema | None:
        feature = features.get(self._meant.class_key or "")
        return self if feature and feature.kind == "bytes" and self._meant.recognise(features) else None


NAMES_AS_LABELS = [NamesAsLabels(ODAPI), NamesAsLabels(CLASSIFICATION)]

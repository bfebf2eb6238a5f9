"""Model Garden's modules, without the dependencies that its package would import."""

import importlib
import importlib.util
import sys
import types


def load(module: str) -> types.ModuleType:
    """`module` is a name below `official.vision`."""
    if "official" not in sys.modules:
        spec = importlib.util.find_spec("official")
        if spec is None or not spec.submodule_search_locations:
            raise ModuleNotFoundError("tf-models-official is not installed")
        root = spec.submodule_search_locations[0]
        for name, path in (("official", [root]), ("official.vision", [f"{root}/vision"]), ("tf_keras", [])):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = path
    return importlib.import_module(f"official.vision.{module}")

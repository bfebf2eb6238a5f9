"""Every public name with its parameters and members, and every flag with its default.

Run as a module with a release first on PYTHONPATH, it prints those of that release.
"""

import inspect
import json
import sys

import recordkit
from recordkit.cli.commands import build_app


def interface():
    described = {}
    for module in (recordkit, recordkit.recordio, recordkit.tfrecord, recordkit.tensorflow):
        for name in module.__all__:
            value, title = getattr(module, name), f"{module.__name__}.{name}"
            described[title] = _parameters(value)
            for member in dir(value) if inspect.isclass(value) else ():
                owner = next(kind for kind in value.__mro__ if member in vars(kind))
                if not member.startswith("_") and owner.__module__.startswith("recordkit"):
                    described[f"{title}.{member}"] = _parameters(getattr(value, member))
    for name, command in build_app([]).commands.items():
        flags = ((flag, option) for option in command.params for flag in (*option.opts, *option.secondary_opts))
        described[f"recordkit {name}"] = {
            flag: repr(option.to_info_dict()["default"]) for flag, option in flags if flag[0] == "-"
        }
    return described


def _parameters(value):
    """Each parameter's default, and its position if it may be given by that."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {
        parameter.name: ("" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: ")
        + ("required" if parameter.default is parameter.empty else repr(parameter.default))
        for position, parameter in enumerate(parameters)
    }


if __name__ == "__main__":
    json.dump(interface(), sys.stdout, indent=1)

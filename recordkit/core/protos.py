"""Protobuf classes built at run time: no generated code to pin a version, and no clash with TensorFlow's."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_ALIVE: list[object] = []  # protobuf 4 crashes once the class of an inner message is collected.


def message_classes(messages: Mapping[str, Sequence[str]], enums: Mapping[str, Sequence[str]] = {}) -> dict[str, Any]:
    """Each field is "optional|repeated|packed|oneof TYPE NAME NUMBER". A message's oneof is called `kind`.

    The values of an enum are numbered from 0.
    """
    file = descriptor_pb2.FileDescriptorProto(name="recordkit.proto", package="recordkit")
    for name, values in enums.items():
        enum = file.enum_type.add(name=name)
        for position, value in enumerate(values):
            enum.value.add(name=value, number=position)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for declaration in fields:
            label, type_name, field_name, number = declaration.split()
            field = message.field.add(name=field_name, number=int(number))
            field.label = _Field.LABEL_REPEATED if label in ("repeated", "packed") else _Field.LABEL_OPTIONAL
            if type_name in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".recordkit.{type_name}"
            elif type_name in enums:
                field.type, field.type_name = _Field.TYPE_ENUM, f".recordkit.{type_name}"
            else:
                field.type = getattr(_Field, f"TYPE_{type_name.upper()}")
            if label == "packed":
                field.options.packed = True
            if label == "oneof":
                if not message.oneof_decl:
                    message.oneof_decl.add(name="kind")
                field.oneof_index = 0
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    classes = {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"recordkit.{name}")) for name in messages
    }
    _ALIVE.extend(classes.values())
    return classes

"""Typed features: one description of what the flat lists of an Example stand for, and one decoder.

description = features_json.read(folder)               # `features_json.parse` takes the document itself
features = containers.tfrecord.example.parse(payload)
decode.decode_example(description, features)           # the nested dict that TFDS gives, in NumPy
camera = description.features["steps/observation/image"]
decode.decode_feature(camera, features)                # all its frames, with time first
frames = stored.stored_of(camera, features)            # nothing is decoded yet; `frames.values` are their bytes
decode.decode_element(camera, frames, 3)               # one frame
decode.decode_value(camera, data)                      # one frame, from its bytes alone

All of these raise `description.BadValueError` for data that does not fit, which names the rule that it breaks.
"""

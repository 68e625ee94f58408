"""TF Serving's warm-up file.

Its messages are defined in tensorflow-serving-api, which would dictate the TensorFlow
version. Only nested, length-prefixed fields are needed, so they are written directly.
"""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
# Field numbers in tensorflow_serving/apis: prediction_log.proto, predict.proto, model.proto.
PREDICT_LOG, REQUEST, MODEL_SPEC, SIGNATURE_NAME, INPUTS, KEY, VALUE = 6, 1, 1, 3, 2, 1, 2
LENGTH_PREFIXED = 2


def write_warmup(folder: Path, requests: Mapping[str, Mapping[str, tf.Tensor]]) -> None:
    """Add one PredictionLog to a SavedModel folder for each signature's inputs."""
    (folder / WARMUP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        for signature, inputs in requests.items():
            request = _field(MODEL_SPEC, _field(SIGNATURE_NAME, signature.encode()))
            for name, value in inputs.items():
                tensor = tf.make_tensor_proto(value.numpy()).SerializeToString()
                request += _field(INPUTS, _field(KEY, name.encode()) + _field(VALUE, tensor))
            writer.write(_field(PREDICT_LOG, _field(REQUEST, request)))


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | LENGTH_PREFIXED) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low + 128]) + _varint(rest) if rest else bytes([low])

"""Run as a script: EXPORT PHOTO QUESTION. Prints the reply of a process without fsvqa_tf."""

import json
import sys
from pathlib import Path

sys.modules["fsvqa_tf"] = None  # importing it now fails

import tensorflow as tf  # noqa: E402
import tensorflow_text  # noqa: E402, F401  registers the tokeniser's ops

folder, photo, question = sys.argv[1:]
model = tf.saved_model.load(folder)
reply = model.signatures["serving_default"](
    image_bytes=tf.constant([Path(photo).read_bytes()]), question=tf.constant([question])
)
print(json.dumps([reply["answers"][0, 0].numpy().decode(), float(reply["scores"][0, 0])]))

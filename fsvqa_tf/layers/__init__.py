"""One Keras layer per file, in keras.ops, so they run on any backend."""

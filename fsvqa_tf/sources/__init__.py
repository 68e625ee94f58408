"""One reader per question, photo, feature and word-vector format. No TensorFlow."""

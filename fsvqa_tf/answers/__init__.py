"""Normalising, attributes, the base/novel split and the metrics. No TensorFlow."""

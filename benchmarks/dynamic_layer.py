"""Time DPPnet's dynamic layer against the matrix that it never builds: forward plus backward."""

import timeit
from collections.abc import Callable

import tensorflow as tf

from fsvqa_tf.layers.hashed_dynamic_dense import HashedDynamicDense


def measure(
    width: int = 2_000, count: int = 40_000, questions: int = 32, repeats: int = 5
) -> dict[str, float]:
    """Seconds a step of `questions` questions, each with its own image; the best of `repeats`."""
    inputs = tf.random.stateless_normal([questions, width], [0, 0])
    candidates = tf.random.stateless_normal([questions, 1, count], [0, 1])
    layer = HashedDynamicDense(width)
    layer.build(inputs.shape, candidates.shape)
    cells = (layer.output_hash.value[:, None] + layer.input_hash.value) % count
    cells = tf.cast(cells, tf.int32)
    signs = tf.cast(layer.output_sign.value[:, None] * layer.input_sign.value, tf.float32)

    def explicit(inputs: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        matrices = tf.gather(candidates, cells, axis=2) * signs  # (rows, slots, width, width)
        return tf.linalg.matvec(matrices, inputs[:, None]) + layer.bias

    def seconds(forward: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> float:
        @tf.function
        def step(*arguments: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(arguments)
                loss = tf.reduce_sum(tf.square(forward(*arguments)))
            return tape.gradient(loss, arguments)

        def run() -> None:
            for gradient in step(inputs, candidates):
                gradient.numpy()  # waits for a GPU

        run()  # traces
        return min(timeit.repeat(run, number=1, repeat=repeats))

    fft, matrix = seconds(layer), seconds(explicit)
    return {"fft_seconds": fft, "explicit_seconds": matrix}

"""The attribute network of Guo and Tao, Eq. 8."""

from typing import Any

import keras

from fsvqa_tf.layers.common import register
from fsvqa_tf.layers.sum_words import sum_words
from fsvqa_tf.layers.weight_norm_dense import WeightNormDense
from fsvqa_tf.tensors import Shape, Tensor

RARE_LOGIT = -5.0  # an output starts out unlikely, as nearly all of them are


@register
class AttributeHead(keras.Layer):
    """Scores the attributes from each node, or without `per_node` from their sum (BGN + SUM).

    Takes nodes (rows, words, width), `word_slot` and `question_mask`; returns logits
    (rows, slots, attributes).
    """

    def __init__(
        self,
        width: int,
        attributes: int,
        dropout: float = 0.2,
        per_node: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.per_node = width, per_node
        self.hidden = WeightNormDense(2 * width, True, dropout, dtype=self.dtype_policy)
        self.scores = WeightNormDense(attributes, bias=RARE_LOGIT, dtype=self.dtype_policy)

    def build(self, nodes_shape: Shape) -> None:
        self.hidden.build(nodes_shape)
        self.scores.build((None, 2 * self.width))

    @property
    def vectors(self) -> Tensor:
        """The attributes' embeddings w^a', (2 * width, attributes), for Eq. 10 and 13."""
        return self.scores.kernel

    def call(
        self, nodes: Tensor, word_slot: Tensor, question_mask: Tensor, training: bool = False
    ) -> Tensor:
        if self.per_node:  # Eq. 8. The second matrix is linear, so the nodes are summed before it.
            hidden = sum_words(self.hidden(nodes, training=training), word_slot, question_mask)
        else:
            hidden = self.hidden(sum_words(nodes, word_slot, question_mask), training=training)
        return self.scores(hidden)

    def compute_output_spec(
        self, nodes: Tensor, word_slot: Tensor, question_mask: Tensor, training: bool = False
    ) -> keras.KerasTensor:
        return keras.KerasTensor((*question_mask.shape, self.scores.units), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"width": self.width, "attributes": self.scores.units, "per_node": self.per_node}
        return {**super().get_config(), **own, "dropout": self.hidden.dropout.rate}

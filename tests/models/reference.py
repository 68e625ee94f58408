"""The papers' equations in plain float64 NumPy, for one question at a time and no padding."""

import numpy as np


def value(variable):
    return np.asarray(variable.numpy(), "float64")


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def matrix(layer):
    return value(layer.gain) * value(layer.direction) / np.linalg.norm(value(layer.direction))


def linear(layer, x):
    return x @ matrix(layer) + value(layer.bias)


def recurrence(layer, vectors):
    h = c = np.zeros(layer.width)
    outputs = []
    for x in vectors:
        word, state = (
            x @ value(layer.kernel) + value(layer.bias),
            h @ value(layer.steps.cell.kernel),
        )
        if layer.kind == "lstm":
            i, f, g, o = np.split(word + state, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
        else:
            (xz, xr, xn), (hz, hr, hn) = np.split(word, 3), np.split(state, 3)
            z = sigmoid(xz + hz)
            h = z * h + (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn)
        outputs.append(h)
    return np.array(outputs)


def graph(layer, nodes, values):
    """Eq. 1-2, and Eq. 3-4 when the values are the nodes."""
    queries, keys = relu(linear(layer.query, nodes)), relu(linear(layer.key, values))
    attention = [softmax((p * queries) @ keys.T) for p in value(layer.p)]
    for g, u, v, w in zip(
        attention, layer.node_maps, layer.value_maps, layer.output_maps, strict=True
    ):
        nodes = linear(w, relu(linear(u, nodes)) * (g @ relu(linear(v, values)))) + nodes
    return nodes, np.array(attention)


def bgn(model, words, regions):
    layer = model.get_layer
    tables = [value(layer(name).embeddings)[words] for name in ("learned_words", "frozen_words")]
    scaling = layer("standardise_regions")
    regions = (regions - value(scaling.mean)) * value(scaling.scale)
    h, attention = graph(
        layer("image_graph"), recurrence(layer("recurrence"), np.hstack(tables)), regions
    )
    o = graph(layer("question_graph").graph, h, h)[0]
    z = o.sum(0)  # Eq. 5
    outputs = {
        "attention": attention,
        "answers": linear(layer("answers"), relu(linear(layer("hidden"), z))),
    }
    if "attributes" in model.output:
        head = layer("attribute_head")
        nodes = o if head.per_node else [z]
        scores = sum(
            relu(linear(head.hidden, node)) @ matrix(head.scores) for node in nodes
        )  # Eq. 8
        outputs["attributes"] = scores + value(head.scores.bias)
    return outputs


def cross_entropy(scores, labels):
    """Eq. 7 and 9."""
    return -np.sum(labels * np.log(sigmoid(scores)) + (1 - labels) * np.log(1 - sigmoid(scores)))


def distance(answer_vectors, attribute_vectors, composition, kind):
    """Eq. 10 and 13, with a vector in each row."""
    total = 0
    for w, parts in zip(answer_vectors, composition, strict=True):
        if parts:
            a = attribute_vectors[parts].sum(0)
            cosine = w @ a / np.linalg.norm(w) / np.linalg.norm(a)
            total += 1 - cosine if kind == "cosine" else np.mean((w - a) ** 2)
    return total

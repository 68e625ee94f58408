import shutil

import huggingface_hub
import kagglehub
import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file

from fsvqa_tf.encoders.decoding import decode_photos
from fsvqa_tf.encoders.preset import PresetEncoder
from fsvqa_tf.errors import UserError
from tests.data import real

SCALE, OFFSET = [0.01, 0.02, 0.03], [-1.0, -2.0, -3.0]
RESNET = "timm/resnet18.a1_in1k"


def pixels(size):
    return np.random.default_rng(0).integers(0, 256, (2, size, size, 3)).astype("float32")


def scaled(size):
    return (pixels(size) * SCALE + OFFSET).astype("float32")


def save(folder, model, size):
    model.save_to_preset(str(folder))
    keras_hub.layers.ImageConverter((size, size), SCALE, OFFSET).save_to_preset(str(folder))
    return str(folder)


def tiny_resnet():
    return keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[3],
        stackwise_num_filters=[64, 6],
        stackwise_num_blocks=[1, 1],
        stackwise_num_strides=[1, 1],
        block_type="basic_block",
    )


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    backbone = tiny_resnet()
    return backbone, save(tmp_path_factory.mktemp("resnet"), backbone, 56)


def test_a_feature_map_is_pooled_in_reading_order(resnet):
    backbone, folder = resnet
    encoder = PresetEncoder(folder)
    assert (encoder.spec.size, encoder.spec.grid, encoder.spec.image_dim) == (56, 7, 6)
    regions, image = encoder(pixels(56))
    features = backbone(scaled(56)).numpy()
    cells = features.reshape(2, 7, 2, 7, 2, 6).mean((2, 4))
    np.testing.assert_allclose(regions, cells.reshape(2, 49, 6), atol=1e-5)
    np.testing.assert_allclose(image, features.mean((1, 2)), atol=1e-5)


def test_a_transformer_gives_its_class_token_and_patches_that_straddle_cells(tmp_path):
    backbone = keras_hub.models.ViTBackbone((18, 18, 3), 2, 1, 2, 8, 8)
    regions, image = PresetEncoder(save(tmp_path, backbone, 18))(pixels(18))
    tokens = backbone(scaled(18)).numpy()
    fine = tokens[:, 1:].reshape(2, 9, 9, 8).repeat(5, 1).repeat(5, 2)
    cells = fine.reshape(2, 5, 9, 5, 9, 8).mean((2, 4))
    np.testing.assert_allclose(regions, cells.reshape(2, 25, 8), atol=1e-5)
    np.testing.assert_allclose(image, tokens[:, 0], atol=1e-5)


def test_a_two_tower_preset_gives_the_vision_towers_patches(tmp_path):
    models = keras_hub.models
    vision = models.SigLIPVisionEncoder(4, 8, 1, 2, 8, image_shape=(8, 8, 3))
    backbone = models.SigLIPBackbone(vision, models.SigLIPTextEncoder(5, 8, 8, 1, 2, 8))
    regions, _ = PresetEncoder(save(tmp_path, backbone, 8))(pixels(8))
    np.testing.assert_allclose(vision.head(regions), vision({"images": scaled(8)}), atol=1e-5)


def test_fine_tuning_reaches_every_weight_and_leaves_batch_norm_alone(resnet):
    encoder = PresetEncoder(resnet[1])
    before, published = encoder.get_weights(), encoder(pixels(56))[1]
    with tf.GradientTape() as tape:
        image = encoder(pixels(56), training=True)[1]
    np.testing.assert_array_equal(image, published)
    gradients = tape.gradient(image, encoder.trainable_weights)
    assert len(gradients) == len(resnet[0].trainable_weights)
    assert all(np.any(gradient) for gradient in gradients)

    keras.optimizers.SGD(0.1).apply(gradients, encoder.trainable_weights)
    assert not np.allclose(encoder(pixels(56))[1], published)
    encoder.set_weights(before)
    np.testing.assert_array_equal(encoder(pixels(56))[1], published)


def test_mixed_precision_keeps_the_identity_and_float32_weights(resnet):
    full, half = PresetEncoder(resnet[1]), PresetEncoder(resnet[1], dtype="mixed_bfloat16")
    assert half.spec == full.spec
    assert {weight.dtype for weight in half.weights} == {"float32"}
    image = tf.cast(half(pixels(56))[1], tf.float32)
    np.testing.assert_allclose(image, full(pixels(56))[1], rtol=0.05, atol=0.05)


def test_identity_follows_the_weights_and_not_the_folder(resnet, tmp_path):
    encoder = PresetEncoder(resnet[1])
    encoder.copy_files(tmp_path / "copy")
    assert PresetEncoder(str(tmp_path / "copy")).spec.identity == encoder.spec.identity
    other = PresetEncoder(save(tmp_path / "other", tiny_resnet(), 56))
    assert other.spec.identity != encoder.spec.identity


def test_a_built_in_name_is_pinned_to_its_kaggle_version(resnet, tmp_path, monkeypatch):
    def download(handle):
        return str(shutil.copytree(resnet[1], tmp_path / handle))

    monkeypatch.setattr(kagglehub, "model_download", download)
    assert PresetEncoder("resnet_18_imagenet").spec.revision.isdigit()
    assert PresetEncoder("resnet_18_imagenet", "99").spec.revision == "99"
    assert len(list(tmp_path.glob("keras/*/keras/resnet_18_imagenet/*"))) == 2


@pytest.mark.parametrize("name", ["resnet_19", "bert_base_en", "hf://not/a/handle"])
def test_an_unknown_name_is_named(name):
    with pytest.raises(UserError, match=name):
        PresetEncoder(name)


def test_a_folder_that_does_not_say_how_to_scale_pixels_is_refused(resnet, tmp_path):
    resnet[0].save_to_preset(str(tmp_path))
    with pytest.raises(UserError, match="image converter"):
        PresetEncoder(str(tmp_path))


def test_resnet18_sees_a_zebra_and_is_pinned(tmp_path):
    photo = real("coco14k/images/COCO_train2014_000000000034.jpg")
    try:
        weights = load_file(huggingface_hub.hf_hub_download(RESNET, "model.safetensors"))
    except OSError as error:
        pytest.skip(f"cannot download {RESNET}: {error}")
    encoder = PresetEncoder(f"hf://{RESNET}")
    regions, image = encoder(decode_photos(tf.constant([photo.read_bytes()]), encoder.spec.size)[0])
    assert regions.shape == (1, 49, 512)
    scores = tf.nn.softmax(weights["fc.weight"] @ image[0].numpy() + weights["fc.bias"])
    assert scores[340] > 0.9  # ImageNet's zebra
    assert len(encoder.spec.revision) == 40
    encoder.copy_files(tmp_path)
    assert PresetEncoder(str(tmp_path)).spec.identity == encoder.spec.identity

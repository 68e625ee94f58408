import http.client

import huggingface_hub
import kagglehub
import pytest

from fsvqa_tf import Answerer
from fsvqa_tf.encoders.catalogue import open_encoder
from fsvqa_tf.encoders.sentence_encoder import SentenceEncoder
from fsvqa_tf.errors import UserError
from tests.blip import WIDTH, tiny_weights
from tests.siglip import VISION_WIDTH


class ProxyError(Exception):
    """Like httpx's, it is no OSError."""


@pytest.mark.parametrize("error", [ProxyError("403 Forbidden"), http.client.IncompleteRead(b"ab")])
@pytest.mark.parametrize("encoder", ["siglip2", "hf://timm/resnet18.a1_in1k", "resnet_18_imagenet"])
def test_a_refused_or_cut_download_says_what_to_do(monkeypatch, encoder, error):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail)
    monkeypatch.setattr(kagglehub, "model_download", fail)
    with pytest.raises(UserError, match=r"(?s)Cannot download.*proxy.*--encoder") as refusal:
        open_encoder(encoder)
    assert encoder in str(refusal.value) and str(error) in str(refusal.value)


def blip_width():
    return Answerer.load("pretrained").model.backbone.networks.blip.encoder.shape.width


@pytest.mark.parametrize(
    ("width_of", "width", "name"),
    [
        (blip_width, WIDTH, "blip-vqa-base"),
        (lambda: SentenceEncoder.load()(["yes"]).shape[1], WIDTH, "all-MiniLM-L6-v2"),
        (lambda: open_encoder("siglip2").spec.image_dim, VISION_WIDTH, "siglip2-base-patch16-224"),
    ],
)
def test_with_no_network_the_weights_are_supplied(monkeypatch, tmp_path, width_of, width, name):
    def fail(*args, **kwargs):
        raise OSError("No network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setenv("FSVQA_WEIGHTS", str(tmp_path))
    with pytest.raises(UserError, match=f"--local-dir weights/{name}`.*FSVQA_WEIGHTS"):
        width_of()
    tiny_weights(tmp_path)
    assert width_of() == width

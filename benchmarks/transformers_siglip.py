"""The peer for encoding: SigLIP 2 in `transformers`, run by a Python that has PyTorch.

python transformers_siglip.py PHOTO_FOLDER COUNT [--bf16]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SiglipVisionModel

BATCH = 8


def main() -> None:
    photos = sorted(Path(sys.argv[1]).glob("*.jpg"))[-int(sys.argv[2]) :]
    dtype = torch.bfloat16 if "--bf16" in sys.argv else torch.float32
    model = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224").to(dtype).eval()

    @torch.inference_mode()
    def encode(photos: list[Path]) -> None:
        for start in range(0, len(photos), BATCH):
            pictures = (Image.open(photo).convert("RGB") for photo in photos[start : start + BATCH])
            pixels = np.stack([picture.resize((224, 224), Image.BILINEAR) for picture in pictures])
            model((torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).to(dtype))

    encode(photos[:1])
    start = time.perf_counter()
    encode(photos)
    print(json.dumps({"rate": len(photos) / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()

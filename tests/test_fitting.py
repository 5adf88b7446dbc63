from types import SimpleNamespace

import torch

from action_mlp.cache.fitting import encode_all
from action_mlp.cache.work import Work
from action_mlp.core.encoded import Block, Encoded
from action_mlp.encode import PatchDetectors
from tests import tiny


def test_clips_keep_their_rows_and_order_across_batches():
    def encoder(clip):
        return Encoded((Block("a/x", torch.full((1 + clip % 3, 1), clip)),), torch.zeros(1 + clip % 3).long())

    chain = SimpleNamespace(
        device=torch.device("cpu"), encode=lambda clips: Encoded.concat([*map(encoder, clips)])
    )

    encoded = encode_all(chain, range(300), Work(workers=2, batch_size=7))

    expected = [clip for clip in range(300) for _ in range(1 + clip % 3)]
    assert encoded.clip.tolist() == encoded.dense()[:, 0].tolist() == expected


def test_the_later_stages_are_fitted_on_held_out_detections_and_inference_gets_none(tiny_folder, monkeypatch):
    asked, held_out = [], PatchDetectors.of_training_clip
    monkeypatch.setattr(
        PatchDetectors, "of_training_clip", lambda self, one, i: asked.append(i) or held_out(self, one, i)
    )

    model = tiny.fitted(tiny_folder, "midlevel", "seed=5")
    model.predict([min(tiny_folder.glob("*/*.mp4"))])

    assert sorted(asked) == list(range(9))

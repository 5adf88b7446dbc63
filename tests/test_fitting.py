from types import SimpleNamespace

import torch

from action_mlp.cache.fitting import encode_all
from action_mlp.cache.work import Work
from action_mlp.core.encoded import Block, Encoded


def test_clips_keep_their_rows_and_order_across_batches():
    def encoder(clip):
        return Encoded.of_one_clip([Block("a/x", torch.full((1 + clip % 3, 1), clip))])

    chain = SimpleNamespace(
        device=torch.device("cpu"), encode=lambda clips: Encoded.concat([*map(encoder, clips)])
    )

    encoded = encode_all(chain, range(300), Work(workers=2, batch_size=7))

    expected = [clip for clip in range(300) for _ in range(1 + clip % 3)]
    assert encoded.clip.tolist() == encoded.dense()[:, 0].tolist() == expected

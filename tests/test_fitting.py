import torch

from action_mlp.encoded import Block, Encoded
from action_mlp.fitting import encode_all


def test_clips_keep_their_rows_and_order_across_batches():
    def encoder(clip):
        return Encoded.of_one_clip([Block("a/x", torch.full((1 + clip % 3, 1), clip))])

    encoded = encode_all(encoder, range(300), workers=2)

    expected = [clip for clip in range(300) for _ in range(1 + clip % 3)]
    assert encoded.clip.tolist() == encoded.dense()[:, 0].tolist() == expected

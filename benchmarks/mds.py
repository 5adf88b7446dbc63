"""Method A from frames to word indices, against the same job done with stock parts."""

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin

from action_mlp import ActionRecognizer, Clip
from action_mlp.encode.codebooks import KMeansCodebook
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.extract.base import Frames
from action_mlp.ops.learning.kmeans import kmeans
from action_mlp.ops.learning.nearest import nearest_word
from benchmarks.harness import cpu_seconds, ucf9_clips, unit_seconds, wall_seconds

WORDS, PER_MASK = 9900, 600
STOCK_SURF_U = 0.64  # OpenCV's SURF cannot be installed, so this was measured elsewhere
STOCK_TOTAL_U = 3.3  # Farnebäck, that SURF and scikit-learn's search, measured there too


def model_with(flow: str) -> ActionRecognizer:
    """The paper's settings, but every mask is described and kept, also where the camera moves."""
    settings = "experiment=mds_paper", "points.min_clean_masks=100000", "device=cpu"
    return ActionRecognizer.from_pipeline("mds", [f"flow={flow}", *settings])


def descriptors_of(model: ActionRecognizer, clip: Frames) -> torch.Tensor:
    return model.extract(Clip(clip.rgb, clip.fps))["points"].channels["surf"]


def main() -> None:
    others = torch.cat([descriptors_of(model_with("dis"), clip) for clip in ucf9_clips(18, max_frames=16)])
    words = kmeans(others, WORDS, torch.Generator().manual_seed(0), iterations=3)[0]
    vocabulary = Vocabulary(codebook=KMeansCodebook(words=WORDS, samples=1), source="points")
    vocabulary.set_words("surf", words)
    clips = ucf9_clips(4, max_frames=100)  # none of them gave descriptors to the words
    unit = unit_seconds(clips[0])
    print(f"1 U = {1e3 * unit:.1f} ms; {len(words)} words")

    queries = torch.cat([descriptors_of(model_with("dis"), clip) for clip in clips])[::3].contiguous()
    plain = queries.float().numpy(), words.numpy()
    expected = pairwise_distances_argmin(*plain)
    peer = cpu_seconds(lambda: pairwise_distances_argmin(*plain), 1)
    peer_wall = wall_seconds(lambda: pairwise_distances_argmin(*plain), 1)
    searches = {
        "default": lambda: vocabulary.nearest("surf", queries),
        "exact": lambda: nearest_word(queries, words),
    }
    for name, search in searches.items():
        print(
            f"nearest word, {name}: {peer / cpu_seconds(search):.1f} times scikit-learn "
            f"({peer_wall / wall_seconds(search):.1f} in wall time on all cores), "
            f"the same word for {np.mean(search().numpy() == expected):.2%} of {len(queries)}"
        )

    stock = 1 + STOCK_SURF_U + peer / len(queries) * PER_MASK / unit
    print(f"stock parts: {stock:.2f} U a mask here, {STOCK_TOTAL_U} U as measured elsewhere")
    for flow in ("farneback", "dis"):
        model = model_with(flow)

        def to_words(model: ActionRecognizer = model) -> int:
            return sum(len(vocabulary.nearest("surf", descriptors_of(model, clip))) for clip in clips)

        masks = to_words() / PER_MASK  # frames without a usable mask cost time and count for nothing
        ours = cpu_seconds(to_words, 2) / masks / unit
        print(
            f"frames to words, {flow}: {ours:.2f} U a mask, {stock / ours:.1f} times the stock parts here "
            f"and {STOCK_TOTAL_U / ours:.1f} times {STOCK_TOTAL_U} U; "
            f"{wall_seconds(to_words, 1) / masks / unit:.2f} U of wall time on all cores"
        )


if __name__ == "__main__":
    main()

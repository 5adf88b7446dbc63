"""Every encoder with every classifier, on clips that only motion tells apart."""

import re

import pytest
import torch

from action_mlp import ActionRecognizer, InputError
from tests import tiny
from tests.extract.moving_square import blotches

WAYS = {"down": (0, 1), "up": (0, -1), "right": (1, 0)}
ENCODERS = ("fisher", "windows", "bag_of_words", "tree_nodes", "patch_graph")
CLASSIFIERS = ("linear", "rbf_vote", "chi2", "max_margin")


def clip(way, person):
    """Every clip shows the same three squares, at the same places halfway through. One of them moves.

    Method A describes the look of what moves and not its direction, so the squares' stripes differ.
    """
    generator = torch.Generator().manual_seed(person)
    rgb = blotches(64, 136, generator).repeat(19, 1, 1, 1)
    y, x = torch.meshgrid(torch.arange(24), torch.arange(24), indexing="ij")
    for place, (own, stripes) in enumerate(zip(WAYS, (x, y, x + y), strict=True)):
        square = blotches(24, 24, generator) / 2 + 63 * (1 + torch.sin(stripes / 2))
        for t, frame in enumerate(rgb):
            dx, dy = (2 * (t - 9) * step * (own == way) for step in WAYS[own])
            left, top = 4 + 42 * place + person % 4 + dx, 18 + person % 3 + dy
            frame[:, top : top + 24, left : left + 24] = square
    return rgb.round().to(torch.uint8)


def unfitted(pipeline, encoder, classifier):
    small = [word for word in tiny.overrides(pipeline) if not word.startswith("encoder.")]
    small += ["encoder.components=8", "encoder.dimensions=8"] * (encoder == "fisher")
    small += ["encoder.windows=5"] * (encoder == "windows")
    small += ["codebook.words=12"] * (pipeline == "fast" and encoder != "fisher")
    return ActionRecognizer.from_pipeline(
        pipeline, [f"encoder={encoder}", f"classifier={classifier}", *small]
    )


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("pipeline", ["fast", "mds", "trajectories", "midlevel"])
def test_a_pairing_learns_or_is_refused_with_advice_that_works(pipeline, encoder, classifier):
    chosen = {"pipeline": pipeline, "encoder": encoder, "classifier": classifier}
    for _ in chosen:
        try:
            model = unfitted(**chosen)
            break
        except InputError as refusal:
            group, option = re.findall(r"(pipeline|classifier)=(\w+)", str(refusal))[0]
            chosen[group] = option
    if chosen != {"pipeline": pipeline, "encoder": encoder, "classifier": classifier}:
        assert model.classes == []  # what is advised builds, and is fitted as a case of its own
        return
    takes = [(way, person) for way in WAYS for person in range(1, 5)]

    model.fit([clip(*take) for take in takes], [way for way, _ in takes], groups=[p for _, p in takes])

    tests = [(way, person) for way in WAYS for person in (5, 6)]
    found = model.predict([clip(*take) for take in tests], decline=False)
    assert [prediction.label for prediction in found] == [way for way, _ in tests]


@pytest.mark.parametrize(
    ("swap", "pipeline"),
    [
        ("descriptor=sift", "mds"),
        ("+sampler=dense", "mds"),
        ("masks.window=5", "mds"),
        ("proposer=grid", "midlevel"),
    ],
)
def test_a_part_of_another_pipeline_is_refused_with_that_pipelines_name(swap, pipeline):
    with pytest.raises(InputError, match=f"use pipeline={pipeline}$"):
        ActionRecognizer.from_pipeline("fast", [swap])

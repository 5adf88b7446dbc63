import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.image.planes import bilinear, corner_strength, median, separable
from action_mlp.ops.image.pyramid import HALF_OCTAVE, level_scales

FILTERS = {
    "replicated": lambda planes: separable(planes, (0.1, 0.5, 0.2), (1, 2, 3, 4, 5)),
    "mirrored": lambda planes: separable(planes, (0.1, 0.5, 0.2), (1, 2, 3, 4, 5), mirror=True),
    "bilinear": lambda planes: bilinear(planes, (7, 9)),
    "median": lambda planes: median(planes, 5),
    "corners": corner_strength,
}


@pytest.mark.parametrize("name", FILTERS)
@given(height=st.integers(2, 20), width=st.integers(2, 20))
def test_the_opencv_shortcut_agrees_with_torch(name, height, width):
    planes = torch.rand(2, 3, height, width)

    differentiable = FILTERS[name](planes.clone().requires_grad_())

    assert differentiable.requires_grad
    torch.testing.assert_close(FILTERS[name](planes), differentiable, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("size", "count"), [((240, 320), 6), ((120, 160), 4), ((64, 64), 3), ((31, 99), 0)])
def test_levels_exist_while_the_short_side_is_32_or_more(size, count):
    assert len(level_scales(size, HALF_OCTAVE, 8, 32)) == count

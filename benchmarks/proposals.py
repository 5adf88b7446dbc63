"""What a key frame costs, given its flow: ``python -m benchmarks.proposals``."""

from functools import partial

from torch import Tensor

from action_mlp.extract.flow import DIS, Flow
from action_mlp.extract.proposals import Proposals
from action_mlp.extract.proposers import GridProposer, HuffmanProposer, Proposer
from action_mlp.extract.saliency import MotionSaliency
from benchmarks.harness import cpu_seconds, stock_farneback, ucf9_clips, wall_seconds

CLIPS = 9
KEY_FRAMES = 3  # a clip
TARGET_U = 5


class RememberedFlow(Flow):
    """Computes the flow of each group of frames once, so that timed runs are given it."""

    def __init__(self) -> None:
        super().__init__()
        self.flow = DIS(preset="medium")
        self.known: dict[bytes, Tensor] = {}

    def forward(self, grey: Tensor) -> Tensor:
        key = grey[..., ::16, ::16].numpy().tobytes()
        if key not in self.known:
            self.known[key] = self.flow(grey)
        return self.known[key]


def main() -> None:
    clips = ucf9_clips(CLIPS, max_frames=10 * KEY_FRAMES)
    keys = CLIPS * KEY_FRAMES
    flow = RememberedFlow()

    def build(proposer: Proposer, **settings: None) -> Proposals:
        return Proposals(flow=flow, saliency=MotionSaliency(), proposer=proposer, **settings)

    stages = {
        "Huffman": build(HuffmanProposer()),
        "Huffman, full size": build(HuffmanProposer(), work_pixels=None),
        "Huffman, every node": build(HuffmanProposer(), max_rows=None),
        "grid": build(GridProposer()),
    }
    yardstick = partial(stock_farneback, *clips[0].grey[:2].byte().numpy())
    print(f"Saliency, merging and features of a 320x240 key frame, mean of {keys}; target {TARGET_U} U")
    print(f"{'':<22}{'rows':>6}{'CPU, 1 thread':>16}{'wall, all cores':>18}")
    for name, stage in stages.items():
        rows = sum(len(stage(clip)) for clip in clips)
        cpu = wall = 0.0
        for clip in clips:
            unit = cpu_seconds(yardstick)  # beside each clip, because a shared machine's speed drifts
            cpu += cpu_seconds(partial(stage, clip), 2) / unit
            wall += wall_seconds(partial(stage, clip), 1) / unit
        print(f"{name:<22}{rows / keys:>6.0f}{cpu / keys:>14.2f} U{wall / keys:>16.2f} U")


if __name__ == "__main__":
    main()

"""``fast`` with Farnebäck's flow on batches that are already on a GPU, and its labels against a CPU's."""

import copy
import tempfile

import torch

from action_mlp import ActionRecognizer, read_video
from benchmarks.harness import ucf9_paths, wall_seconds

FRAMES = 100


def main() -> None:
    if not torch.cuda.is_available():
        print("There is no GPU: nothing was measured.")
        return
    paths = ucf9_paths(200)
    with tempfile.TemporaryDirectory() as cache:
        model = ActionRecognizer.from_pipeline("fast", ["flow=farneback", "device=cpu", f"cache={cache}"])
        model.fit(paths[::2], [path.parent.name for path in paths[::2]])
    clips = (read_video(path, stop=FRAMES).frames for path in paths[1::2])
    batch = torch.stack([frames for frames in clips if frames.shape == (FRAMES, 3, 240, 320)])
    on_gpu, resident = copy.deepcopy(model).cuda(), batch.cuda()

    seconds = wall_seconds(lambda: on_gpu(resident, fps=25).cpu())
    same = on_gpu(resident, fps=25).argmax(1).cpu() == model(batch, fps=25).argmax(1)
    print(
        f"{torch.cuda.get_device_name()}: {len(batch) * FRAMES / seconds:.0f} frames a second; "
        f"the CPU's label for {int(same.sum())} of {len(batch)} clips"
    )


if __name__ == "__main__":
    main()

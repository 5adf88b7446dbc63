"""What ``fusion`` and ``video`` cost beside their networks alone: ``python -m benchmarks.pretrained``."""

import tempfile
from pathlib import Path
from unittest.mock import patch

from action_mlp import ActionRecognizer
from action_mlp.data.synthetic.clips import render_demo
from action_mlp.extract import Backbone
from action_mlp.io.video import read_video
from benchmarks.harness import cpu_seconds, ucf9_clips, ucf9_paths, unit_seconds


def main() -> None:
    paths, unit = ucf9_paths(3), unit_seconds(ucf9_clips(1, 11)[0])
    scale = unit * sum(len(read_video(path)) for path in paths)
    for pipeline in "fusion", "video":
        with tempfile.TemporaryDirectory() as folder:
            videos = sorted(render_demo(Path(folder, "demo"), actors=2).glob("*/*.mp4"))
            model = ActionRecognizer.from_pipeline(pipeline, [f"cache={folder}", "workers=1", "device=cpu"])
            model.fit(videos, [video.parent.name for video in videos])
        whole, network, single = costs(model, paths)
        print(
            f"{pipeline}, in U a frame: file to label {whole / scale:.2f}; its network alone "
            f"{network / scale:.2f}, or {single / scale:.2f} in single precision"
        )


def costs(model: ActionRecognizer, paths: list[Path]) -> tuple[float, float, float]:
    """CPU seconds of predicting, and of the network on the same pictures, as it is set and in float32."""
    backbone = model.extraction.by_name["embeddings"].backbone
    with patch.object(backbone, "forward", wraps=backbone.forward) as forward:
        model.predict(paths)
    shown = [call.args[0] for call in forward.call_args_list]
    single = Backbone(weights=backbone.weights)
    return (
        cpu_seconds(lambda: model.predict(paths), 2),
        cpu_seconds(lambda: [backbone(rgb) for rgb in shown], 2),
        cpu_seconds(lambda: [single(rgb) for rgb in shown], 1),
    )


if __name__ == "__main__":
    main()

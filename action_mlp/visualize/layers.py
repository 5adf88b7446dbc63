"""What each kind of stage shows of itself. Register a further kind with ``@parts_of.register``."""

import math
from functools import singledispatch

import torch
from torch import Tensor, nn

from action_mlp.classify.linear_svm import LinearSVM
from action_mlp.core.features import FeatureSet, Tracks
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.encode.fisher_vectors import FisherVectors
from action_mlp.encode.key_frames import TrackedProposals
from action_mlp.encode.patch_graph import PatchGraph
from action_mlp.extract.base import Extractor
from action_mlp.extract.motion_sampling import MotionDenseSampling
from action_mlp.extract.pretrained_windows import PretrainedWindows
from action_mlp.extract.proposals import Proposals
from action_mlp.extract.stills import StillPatches
from action_mlp.ops.descriptors.surf import PATCH
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.regions.packed import tracks_at
from action_mlp.visualize.canvas import BLUE, ORANGE, WHITE, YELLOW, Canvas, shades
from action_mlp.visualize.evidence import evidence_parts
from action_mlp.visualize.scene import Moment, Panel, Part, Scene, Strip

MAX_TRACKS = 300  # on a frame; more would hide the actor
MAX_PROPOSALS = 24
WINDOWS_SHOWN = 2


def scene_parts(scene: Scene) -> list[Part]:
    """The parts of every stage that had a say, in the order of the chain."""
    model = scene.model
    fitted = [] if scene.problem else [*model.encoder.annotators, model.encoder, model.classifier]
    return [part for stage in (*model.extraction.extractors, *fitted) for part in parts_of(stage, scene)]


@singledispatch
def parts_of(stage: nn.Module, scene: Scene) -> list[Part]:
    return []


@parts_of.register
def _rows(stage: Extractor, scene: Scene) -> list[Part]:
    """Any extractor: its tracks, or else its rows' positions."""
    rows = scene.features[stage.name]
    if isinstance(rows, Tracks):
        return _tracks(rows, scene)

    def positions(canvas: Canvas, moment: Moment) -> None:
        canvas.dots(rows.xy[rows.frame == moment.index], YELLOW, 2.5)

    frames = _frames(rows)
    gap = int(torch.tensor(frames).diff().median()) if len(frames) > 1 else math.inf
    return [Panel(f"Positions of {stage.name}", [dim, positions], frames, hold=gap)]


def dim(canvas: Canvas, moment: Moment) -> None:
    canvas.dim()


def tails_at(rows: Tracks, index: int) -> tuple[Tensor, Tensor]:
    """The ``(M,)`` tracks alive at a frame, and their ``(M, L + 1, 2)`` paths up to it, ending there."""
    path = rows.path
    alive, _ = tracks_at(rows.frame, path, index)
    now = index + path.shape[1] - 1 - rows.frame[alive].long()
    steps = torch.arange(path.shape[1], device=path.device).minimum(now[:, None])
    return alive, path[alive[:, None], steps].float()


def _tracks(rows: Tracks, scene: Scene) -> list[Part]:
    path = rows.path.float()
    moved = path[:, -1] - path[:, 0]
    heading = torch.atan2(moved[:, 1], moved[:, 0]) / (2 * math.pi) % 1

    def tracks(canvas: Canvas, moment: Moment) -> None:
        alive, tails = tails_at(rows, moment.index)
        shown = spread(len(alive), MAX_TRACKS, alive.device)
        canvas.lines(tails[shown], shades(heading[alive[shown]], "hsv"))
        canvas.dots(tails[shown, -1], WHITE, 1.0)

    lives = (rows.frame[:, None] - torch.arange(path.shape[1], device=path.device)).flatten()
    alive = scene.per_frame(lives[lives >= 0])
    panel = Panel("Tracks, coloured by direction", [dim, tracks], alive.nonzero()[:, 0].tolist())
    return [panel, Strip("Tracks alive", alive)]


@parts_of.register
def _motion_sampling(stage: MotionDenseSampling, scene: Scene) -> list[Part]:
    rows = scene.features[stage.name]

    def mask(canvas: Canvas, moment: Moment) -> None:
        canvas.tint(stage.masks(stage.flow(moment.around.grey)).values[0], ORANGE)

    def grid(canvas: Canvas, moment: Moment) -> None:
        here = rows.frame == moment.index
        xy, scales = rows.xy[here][::2].float(), rows.columns["scale"][here].view(-1, 2).float()
        canvas.dots(xy, YELLOW, 1.3)
        shown = spread(len(xy), WINDOWS_SHOWN, xy.device)
        for scale, colour in zip(scales[shown].T, (ORANGE, BLUE), strict=True):
            centre, reach = xy[shown] + 0.5, PATCH * scale[:, None] / 2
            canvas.boxes(torch.cat([centre - reach, centre + reach], dim=1), colour)

    frames = _frames(rows)
    return [
        Panel("Motion mask", [mask], frames, stage.stride),
        Panel("Grid; local (orange) and global (blue) scale", [dim, grid], frames, stage.stride),
        Strip("Grid points", scene.per_frame(rows.frame[::2])),
    ]


@parts_of.register
def _proposals(stage: Proposals, scene: Scene) -> list[Part]:
    rows = scene.features[stage.name]

    def saliency(canvas: Canvas, moment: Moment) -> None:
        canvas.tint(stage.saliency_at(moment.around, moment.at).map, ORANGE, 0.8)

    def boxes(canvas: Canvas, moment: Moment) -> None:
        here = rows.columns["box"][rows.frame == moment.index]
        shown = here[spread(len(here), MAX_PROPOSALS, here.device)]
        canvas.boxes(shown, shades(torch.linspace(0, 1, len(shown)), "cool"))

    panels: list[Part] = [Panel("Motion saliency", [dim, saliency], _frames(rows), math.inf)]
    title = f"Proposals (up to {MAX_PROPOSALS})"
    return [*panels[: stage.proposer.uses_saliency], Panel(title, [dim, boxes], _frames(rows), math.inf)]


@parts_of.register
def _patches(stage: PatchDetectors, scene: Scene) -> list[Part]:
    """The patches of the predicted class's detectors, each with the id of its best one."""
    graph = scene.model.encoder if isinstance(scene.model.encoder, PatchGraph) else None
    found, slots = scene.features[stage.name], stage.candidate.shape[1]
    fired = graph.fired([scene.features]) if graph else found
    fired = fired[(fired.columns["detector"] // slots).eq(scene.predicted or 0)]

    def patches(canvas: Canvas, moment: Moment) -> None:
        here = fired[fired.frame == moment.index]
        best = {int(here.columns["proposal"][i]): i for i in here.columns["score"].argsort().tolist()}
        canvas.boxes(here.columns["box"], YELLOW)
        for i in best.values():
            number = int(stage.candidate.flatten()[here.columns["detector"][i]])
            canvas.label(here.columns["box"][i, :2], f"{scene.predicted},{number}", YELLOW)

    def edges(canvas: Canvas, moment: Moment) -> None:
        if graph:
            ends = graph_edges(graph, scene, fired[fired.frame == moment.index])
            canvas.lines(ends, BLUE)
            canvas.dots(ends.flatten(0, 1), WHITE, 2.5)

    if graph and "pair" in graph.terms:
        return [
            Panel("Patches of the class, and graph edges", [dim, edges, patches], _frames(found), math.inf)
        ]
    return [Panel("Patches of the class", [dim, patches], _frames(found), math.inf)]


@parts_of.register
def _stills(stage: StillPatches, scene: Scene) -> list[Part]:
    return []  # the same grid on every frame says nothing


@parts_of.register
def _views(stage: PretrainedWindows, scene: Scene) -> list[Part]:
    rows = scene.features[stage.name]

    def view(canvas: Canvas, moment: Moment) -> None:
        here = rows[rows.frame == moment.index]
        canvas.boxes(here.columns["view"][:1], WHITE, 2)
        canvas.dots(here.xy, YELLOW, 2.5)

    return [Panel("The network's view and its moving patches", [dim, view], _frames(rows), hold=stage.window)]


@parts_of.register
def _evidence(stage: LinearSVM, scene: Scene) -> list[Part]:
    encoder = scene.model.encoder
    return evidence_parts(encoder, stage, scene) if isinstance(encoder, FisherVectors) else []


def graph_edges(graph: PatchGraph, scene: Scene, patches: FeatureSet) -> Tensor:
    """``(E, 2, 2)``: the centres that the encoder links, among one class's patches of one key frame."""
    pairs = torch.triu_indices(len(patches), len(patches), 1, device=patches.xy.device)
    batch = TrackedProposals([scene.features.with_set("patches", patches)])
    linked = [edges.pair for _, edges in graph.edges(batch, patches.columns["detector"].long()[pairs])]
    return patches.xy[pairs.T[torch.cat([pairs[0, :0], *linked])]]


def _frames(rows: FeatureSet) -> list[int]:
    return rows.frame.unique().tolist()

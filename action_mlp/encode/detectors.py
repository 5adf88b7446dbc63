"""Mid-level patch detectors: mined from a fold's proposals, then run on every key frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_not_negative, require_positive
from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode import mining
from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.key_frames import affordable, padded
from action_mlp.encode.mining import Pool
from action_mlp.encode.patch_space import fit_space, to_space, usable_proposals
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH
from action_mlp.ops.learning.linear_svm import decision_values

CLUSTERED_PER_CANDIDATE = 20  # positives that K-means is given


@dataclass(frozen=True)
class _Candidates:
    """What mining found for one class."""

    number: Tensor  # (K,) the cluster that each one grew from
    svms: Tensor  # (2, K, D + 1), by the half that they were trained on
    members: Tensor  # (K, 2 * members, 6) rows of Pool.source, best first, then rows of -1
    likeness: Tensor  # (K, K), on the class's own proposals


class PatchDetectors(Annotator):
    """Mines each class's detectors by alternating SVM training and detection on two halves of a fold.

    Its set ``patches`` has each detector's best proposal in each key frame, however low it scores. The
    columns are ``detector`` (class * per_class + slot), ``score``, ``box`` and ``proposal`` (its row).

    Args:
        per_class: Detectors kept for each class.
        min_area: The share of the frame that a proposal's box must cover. The largest quarter of a
            clip's proposals always count.
        components: The principal axes of HOG that are kept, and whitened.
        colour_weight: Of the colour histogram against the HOG.
        candidates: Clusters that a class starts from, at most.
        positives: Proposals of a class that are searched for members, in each half.
        negatives: Proposals of other classes that are trained against, in each half.
        members: Positives of a detector after the first round.
        members_per_clip: How many of those one clip may supply.
        rounds: Trainings, which alternate between the halves.
        cost: The SVMs' C.
        ranking_proposals: Proposals of each clip that are scored to rank the candidates.
        max_cosine: A candidate more alike than this to a better one is skipped.
        variety: A candidate loses this much merit for each better one that finds the same patches. At 0,
            all of a class's detectors may settle on one object, and no pair then spans two.
        cross_fit: Keep the last SVM of both halves, and use their mean. While the later stages are
            fitted, a training clip is scored by the one that has not seen it. Otherwise the last SVM scores
            all clips, and fires far more strongly on its own members than it ever will on a new clip.
        picks: ``[class index, candidate]`` pairs. A class named here gets these detectors only.
        sees: The proposals' ``appearance``, which is HOG and colour, or their pretrained ``embedding``.

    Example:
        >>> detectors = PatchDetectors(per_class=5, picks=[[0, 12], [0, 3]])  # class 0 gets these two
        >>> detectors.reads, detectors.name
        (('proposals',), 'patches')
    """

    name = "patches"
    version = 3

    centre: Tensor  # see patch_space
    axes: Tensor
    svms: Tensor  # (2, classes, per_class, D + 1), by the half that they were trained on
    candidate: Tensor  # (classes, per_class); -1 marks an unfilled slot
    member_clip: Tensor  # (classes, per_class, 2 * members) index among the training clips, or -1
    member_frame: Tensor  # the same shape
    member_box: Tensor  # (classes, per_class, 2 * members, 4)
    clip_half: Tensor  # (training clips,)

    def __init__(
        self,
        *,
        per_class: int = 15,
        min_area: float = 0.02,
        components: int = 128,
        colour_weight: float = 0.5,
        candidates: int = 48,
        positives: int = 5000,
        negatives: int = 2000,
        members: int = 5,
        members_per_clip: int = 2,
        rounds: int = 5,
        cost: float = 0.1,
        ranking_proposals: int = 400,
        max_cosine: float = 0.9,
        variety: float = 0.0,
        cross_fit: bool = True,
        picks: list[list[int]] | None = None,
        sees: str = "appearance",
    ) -> None:
        super().__init__()
        require_choice("sees", sees, ("appearance", "embedding"))
        require_positive(per_class=per_class, candidates=candidates, positives=positives, negatives=negatives)
        require_positive(members=members, members_per_clip=members_per_clip, cost=cost)
        require_positive(ranking_proposals=ranking_proposals, max_cosine=max_cosine, components=components)
        require_not_negative(min_area=min_area, colour_weight=colour_weight, variety=variety)
        if rounds < 2:
            raise InputError(f"rounds must be at least 2, one for each half; got {rounds}")
        for pick in picks or []:
            if not (isinstance(pick, Sequence) and len(pick) == 2 and all(_is_index(x) for x in pick)):
                raise InputError(f"each of picks must be [class index, candidate], got {pick!r}")
        self.per_class = per_class
        self.min_area = min_area
        self.components = components
        self.colour_weight = colour_weight
        self.candidates = candidates
        self.positives = positives
        self.negatives = negatives
        self.members = members
        self.members_per_clip = members_per_clip
        self.rounds = rounds
        self.cost = cost
        self.ranking_proposals = ranking_proposals
        self.max_cosine = max_cosine
        self.variety = variety
        self.cross_fit = cross_fit
        self.picks = picks
        self.sees = sees
        for label, _ in picks or []:
            if len(self._picks_of(label)) > per_class:
                raise InputError(f"picks names more than per_class={per_class} detectors of class {label}")

    @property
    def reads(self) -> tuple[str, ...]:
        return ("proposals",)

    def fit(self, training: TrainingSet) -> None:
        classes = training.class_count
        if any(label >= classes for label, _ in self.picks or []):
            raise InputError(f"picks names a class beyond the {classes} that there are")
        if self.sees not in training.clips[0]["proposals"].columns:
            raise InputError(f"the proposals have no {self.sees}: use experiment=midlevel_pretrained")
        half = mining.split_halves(training.labels, training.groups, training.seed)
        # Enough for each class to be left with its negatives once its own proposals are taken out.
        total = self.negatives * classes // max(1, classes - 1)
        everyone = self._halves(training, range(len(half)), half, total)
        sample = Pool.concat(everyone).appearance
        shape = HOG_LENGTH if self.sees == "appearance" else sample.shape[1]
        centre, axes = fit_space(sample, self.components, training.seed, shape)
        self.register_buffer("centre", centre)
        self.register_buffer("axes", axes)
        everyone = self._projected(everyone)
        found = training.map(lambda label: self._mine(training, label, half, everyone), range(classes))
        clip_scores = self._survey(training, half, torch.cat([one.svms for one in found], dim=1))

        svms = clip_scores.new_zeros(2, classes, self.per_class, found[0].svms.shape[2])
        candidate = torch.full((classes, self.per_class), -1, device=svms.device)
        members = svms.new_full((classes, self.per_class, 2 * self.members, 6), -1)
        labels = torch.tensor(training.labels, device=svms.device)
        for label, scores in enumerate(clip_scores.split([len(one.number) for one in found])):
            taken = self._choose(label, found[label], scores, labels == label)
            svms[:, label, : len(taken)] = found[label].svms[:, taken]
            candidate[label, : len(taken)] = found[label].number[taken]
            members[label, : len(taken)] = found[label].members[taken]
        self.register_buffer("svms", svms)
        self.register_buffer("candidate", candidate)
        self.register_buffer("member_clip", members[..., 0].long())
        self.register_buffer("member_frame", members[..., 1].long())
        self.register_buffer("member_box", members[..., 2:].contiguous())
        self.register_buffer("clip_half", torch.tensor(half, device=svms.device))

    def forward(self, features: Features) -> FeatureSet:
        return self.batch([features])[0]

    def batch(self, clips: Sequence[Features]) -> list[FeatureSet]:
        svms = self.svms if self.cross_fit else self.svms[(self.rounds - 1) % 2, None]
        width = 3 * self.candidate.numel() + len(self.centre)
        parts = affordable(clips, lambda one: width * len(one["proposals"]))
        return [rows for some in parts for rows in self._detections(some, svms)]

    @property
    def knows_training_clips(self) -> bool:
        return self.cross_fit

    def of_training_clip(self, features: Features, clip: int) -> FeatureSet:
        return self._detections([features], self.svms[1 - int(self.clip_half[clip]), None])[0]

    def _detections(self, clips: Sequence[Features], svms: Tensor) -> list[FeatureSet]:
        usable = usable_proposals(clips, self.sees, self.min_area)
        detector = (self.candidate.flatten() >= 0).nonzero()[:, 0]
        scores = decision_values(
            svms.flatten(1, 2)[:, detector].flatten(0, 1), self.project(usable.columns[self.sees])
        )
        sizes = usable.columns["moment"].unique_consecutive(return_counts=True)[1]
        rows, real = padded(sizes.cumsum(0) - sizes, sizes.cumsum(0))
        scores = (
            scores.T[rows].masked_fill_(~real[..., None], -torch.inf).unflatten(2, (len(svms), len(detector)))
        )
        best = rows.gather(1, scores.mean(2).argmax(1)).flatten()
        columns = {
            "detector": detector.repeat(len(sizes)).int(),
            # The mean of maxima, not the maximum of means, which would be lower than on a training clip.
            "score": scores.amax(1).mean(1).flatten(),
            "box": usable.columns["box"][best],
            "proposal": usable.columns["row"][best].int(),
        }
        found = FeatureSet(usable.frame[best], usable.xy[best], columns=columns)
        edges = torch.searchsorted(
            usable.columns["clip"][best], torch.arange(len(clips) + 1, device=best.device)
        )
        return [found[start:stop] for start, stop in pairwise(edges.tolist())]

    def project(self, appearance: Tensor) -> Tensor:
        """Proposals' appearances as the SVMs see them."""
        return to_space(appearance, self.centre, self.axes, self.colour_weight)

    def _projected(self, pools: list[Pool]) -> list[Pool]:
        return [replace(pool, appearance=self.project(pool.appearance)) for pool in pools]

    def _mine(self, training: TrainingSet, label: int, half: list[int], everyone: list[Pool]) -> _Candidates:
        own = self._projected(self._halves(training, training.members(label), half, self.positives))
        labels = torch.tensor(training.labels, device=own[0].source.device)
        others = [pool[labels[pool.clip] != label].sample(self.negatives, training.seed) for pool in everyone]
        own, others = _fill_empty_half(own), _fill_empty_half(others)
        members = labels.new_zeros(0, len(own[0]), dtype=torch.bool)
        if len(own[0]) and len(others[0]):
            rows = mining.random_rows(
                len(own[0]), CLUSTERED_PER_CANDIDATE * self.candidates, training.seed
            ).to(labels.device)
            clusters = mining.seed_clusters(own[0].appearance[rows], self.candidates, training.seed)
            members = members.new_zeros(len(clusters), len(own[0])).index_copy_(1, rows, clusters)
        number = torch.arange(len(members), device=labels.device)
        svms = own[0].source.new_zeros(2, len(members), own[0].appearance.shape[1] + 1)
        if not len(members):
            return _Candidates(number, svms, svms.new_zeros(0, 2 * self.members, 6), svms.new_zeros(0, 0))

        history = [members]  # the memberships of the last rounds, oldest first
        for turn in range(self.rounds):
            side = turn % 2
            svms[side] = mining.train_detectors(
                history[-1], own[side].appearance, others[side].appearance, self.cost
            )
            if turn == self.rounds - 1:
                break
            members = self._detect(svms[side], own[1 - side], mining.MARGIN)[0]
            alive = members.sum(1) >= min(mining.FEWEST_MEMBERS, self.members)
            if not alive.any():  # weak detectors are more use than none
                members, alive = self._detect(svms[side], own[1 - side], -math.inf)[0], ~alive
            history = [past[alive] for past in [*history[-2:], members]]
            number, svms = number[alive], svms[:, alive]
            if len(history) == 3 and torch.equal(history[0], history[2]):
                break  # the same members give the same SVMs, so both halves would repeat from here on
        hits = [self._detect(svms[1 - side], pool, -math.inf) for side, pool in enumerate(own)]
        likeness = mining.likeness(torch.cat([scores for _, scores in hits], dim=1))
        return _Candidates(number, svms, self._best_members(hits, own), likeness)

    def _draw(self, features: Features, clip: int, count: int, seed: int) -> Pool:
        usable = usable_proposals([features], self.sees, self.min_area)
        rows = usable[mining.random_rows(len(usable), count, seed + clip).to(usable.xy.device)]
        frame, box = rows.frame[:, None].float(), rows.columns["box"].float()
        return Pool(rows.columns[self.sees], torch.cat([torch.full_like(frame, clip), frame, box], 1))

    def _halves(self, training: TrainingSet, clips: Sequence[int], half: list[int], total: int) -> list[Pool]:
        """About ``total`` proposals from each half of ``clips``, the same number from each clip."""
        sizes = [sum(half[clip] == side for clip in clips) for side in (0, 1)]
        shares = {clip: math.ceil(total / sizes[half[clip]]) for clip in clips}
        pool = Pool.concat([self._draw(training.clips[i], i, n, training.seed) for i, n in shares.items()])
        side = torch.tensor(half, device=pool.source.device)[pool.clip]
        return [pool[side == 0], pool[side == 1]]

    def _detect(self, svms: Tensor, pool: Pool, floor: float) -> tuple[Tensor, Tensor]:
        scores = decision_values(svms, pool.appearance)
        return mining.top_members(scores, pool.clip, self.members, self.members_per_clip, floor), scores

    def _best_members(self, hits: list[tuple[Tensor, Tensor]], own: list[Pool]) -> Tensor:
        """Where each candidate fires best in the half that it was not trained on."""
        scores = torch.cat([score.masked_fill(~member, -torch.inf) for member, score in hits], dim=1)
        best = scores.topk(min(2 * self.members, scores.shape[1]))
        source = torch.cat([pool.source for pool in own])[best.indices]
        source[best.values.isinf()] = -1
        return F.pad(source, (0, 0, 0, 2 * self.members - source.shape[1]), value=-1.0)

    def _survey(self, training: TrainingSet, half: list[int], svms: Tensor) -> Tensor:
        """``(candidates, clips)``: each clip's best scores, by the SVMs that have not seen it."""

        def visit(clip: int) -> Tensor:
            pool = self._draw(training.clips[clip], clip, self.ranking_proposals, training.seed)
            scores = decision_values(svms[1 - half[clip]], self.project(pool.appearance))
            return scores.amax(1) if len(pool) else scores.new_full((len(scores),), mining.MARGIN)

        return torch.stack(training.map(visit, range(len(half))), dim=1)

    def _choose(self, label: int, found: _Candidates, clip_scores: Tensor, own: Tensor) -> list[int]:
        numbers, picks = found.number.tolist(), self._picks_of(label)
        if missing := [pick for pick in picks if pick not in numbers]:
            raise InputError(f"picks: class {label} has no candidate {missing[0]}; it has {numbers}")
        if picks or not numbers:
            return [numbers.index(pick) for pick in picks]
        merits, weights = mining.merit(clip_scores, own), found.svms.mean(0)[:, :-1]
        return mining.best_distinct(
            merits, weights, self.per_class, self.max_cosine, self.variety * found.likeness
        )

    def _picks_of(self, label: int) -> list[int]:
        return list(dict.fromkeys(number for own, number in self.picks or [] if own == label))


def _is_index(value: object) -> bool:
    return isinstance(value, int) and value >= 0


def _fill_empty_half(pools: list[Pool]) -> list[Pool]:
    """With proposals in one half only, there is nothing to hold out: both halves get them."""
    return [pools[0] or pools[1], pools[1] or pools[0]]

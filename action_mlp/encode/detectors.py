"""Mid-level patch detectors: mined from a fold's proposals, then run on every key frame."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode import mining
from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.mining import Pool
from action_mlp.encode.patch_space import fit_space, to_space, usable_rows
from action_mlp.ops.learning.linear_svm import decision_values

CLUSTERED_PER_CANDIDATE = 20  # positives that K-means is given


@dataclass(frozen=True)
class _Candidates:
    """What mining found for one class."""

    number: Tensor  # (K,) the cluster that each one grew from
    svms: Tensor  # (2, K, D + 1), by the half that they were trained on
    members: Tensor  # (K, 2 * members, 6) rows of Pool.source, best first, then rows of -1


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
        cross_fit: Keep the last SVM of both halves, and score a training clip with the one that has not
            seen it; other clips get the mean. Otherwise the last SVM scores all clips, and fires far
            more strongly on its own members than it ever will on a new clip.
        picks: ``[class index, candidate]`` pairs. A class named here gets these detectors only.
    """

    name = "patches"
    version = 2

    centre: Tensor  # see patch_space
    axes: Tensor
    svms: Tensor  # (2, classes, per_class, D + 1), by the half that they were trained on
    candidate: Tensor  # (classes, per_class); -1 marks an unfilled slot
    member_clip: Tensor  # (classes, per_class, 2 * members) index among the training clips, or -1
    member_frame: Tensor  # the same shape
    member_box: Tensor  # (classes, per_class, 2 * members, 4)
    seen: Tensor  # (training clips, 2): fingerprint and half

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
        cross_fit: bool = True,
        picks: list[list[int]] | None = None,
    ) -> None:
        super().__init__()
        require_positive(per_class=per_class, candidates=candidates, positives=positives, negatives=negatives)
        require_positive(members=members, members_per_clip=members_per_clip, cost=cost)
        require_positive(ranking_proposals=ranking_proposals, max_cosine=max_cosine, components=components)
        require_not_negative(min_area=min_area, colour_weight=colour_weight)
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
        self.cross_fit = cross_fit
        self.picks = picks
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
        half = mining.split_halves(training.labels, training.groups, training.seed)
        # Enough for each class to be left with its negatives once its own proposals are taken out.
        total = self.negatives * classes // max(1, classes - 1)
        everyone = self._halves(training, range(len(half)), half, total)
        centre, axes = fit_space(Pool.concat(everyone).appearance, self.components, training.seed)
        self.register_buffer("centre", centre)
        self.register_buffer("axes", axes)
        everyone = self._projected(everyone)
        found = training.map(lambda label: self._mine(training, label, half, everyone), range(classes))
        prints, clip_scores = self._survey(training, half, torch.cat([one.svms for one in found], dim=1))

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
        self.register_buffer("seen", torch.tensor(list(zip(prints, half, strict=True)), device=svms.device))

    def forward(self, features: Features) -> FeatureSet:
        proposals = features["proposals"]
        usable = usable_rows(features, self.min_area)
        detector = (self.candidate.flatten() >= 0).nonzero()[:, 0]
        svms = self.svms.flatten(1, 2)[self._versions(proposals)][:, detector]
        scores = decision_values(svms.flatten(0, 1), self.project(proposals.columns["appearance"][usable]))
        sizes = proposals.frame[usable].unique_consecutive(return_counts=True)[1].tolist()
        frames = scores.reshape(*svms.shape[:2], len(usable)).split(sizes, dim=2)
        best = [
            rows[frame.mean(0).argmax(1)] for frame, rows in zip(frames, usable.split(sizes), strict=True)
        ]
        # The mean of maxima, not the maximum of means, which would be lower than on a training clip.
        score = [frame.amax(2).mean(0) for frame in frames]
        row = torch.cat([usable[:0], *best])
        columns = {
            "detector": detector.repeat(len(sizes)).int(),
            "score": torch.cat([scores.new_zeros(0), *score]),
            "box": proposals.columns["box"][row],
            "proposal": row.int(),
        }
        return FeatureSet(proposals.frame[row], proposals.xy[row], columns=columns)

    def project(self, appearance: Tensor) -> Tensor:
        """Proposals' appearances as the SVMs see them."""
        return to_space(appearance, self.centre, self.axes, self.colour_weight)

    def _projected(self, pools: list[Pool]) -> list[Pool]:
        return [replace(pool, appearance=self.project(pool.appearance)) for pool in pools]

    def _versions(self, proposals: FeatureSet) -> list[int]:
        """The halves whose SVMs score this clip."""
        if not self.cross_fit:
            return [(self.rounds - 1) % 2]
        halves = self.seen[self.seen[:, 0] == _fingerprint(proposals), 1]
        return [1 - int(halves[0])] if len(halves) else [0, 1]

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
            return _Candidates(number, svms, svms.new_zeros(0, 2 * self.members, 6))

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
        return _Candidates(number, svms, self._best_members(svms, own))

    def _draw(self, features: Features, clip: int, count: int, seed: int) -> Pool:
        proposals, usable = features["proposals"], usable_rows(features, self.min_area)
        rows = usable[mining.random_rows(len(usable), count, seed + clip).to(usable.device)]
        frame, box = proposals.frame[rows, None].float(), proposals.columns["box"][rows].float()
        return Pool(
            proposals.columns["appearance"][rows], torch.cat([torch.full_like(frame, clip), frame, box], 1)
        )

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

    def _best_members(self, svms: Tensor, own: list[Pool]) -> Tensor:
        """Where each candidate fires best in the half that it was not trained on."""
        hits = [self._detect(svms[1 - side], pool, -math.inf) for side, pool in enumerate(own)]
        scores = torch.cat([score.masked_fill(~member, -torch.inf) for member, score in hits], dim=1)
        best = scores.topk(min(2 * self.members, scores.shape[1]))
        source = torch.cat([pool.source for pool in own])[best.indices]
        source[best.values.isinf()] = -1
        return F.pad(source, (0, 0, 0, 2 * self.members - source.shape[1]), value=-1.0)

    def _survey(self, training: TrainingSet, half: list[int], svms: Tensor) -> tuple[list[int], Tensor]:
        """Each clip's fingerprint, and ``(candidates, clips)`` best scores by SVMs that have not seen it."""

        def visit(clip: int) -> tuple[int, Tensor]:
            features = training.clips[clip]
            pool = self._draw(features, clip, self.ranking_proposals, training.seed)
            scores = decision_values(svms[1 - half[clip]], self.project(pool.appearance))
            best = scores.amax(1) if len(pool) else scores.new_full((len(scores),), mining.MARGIN)
            return _fingerprint(features["proposals"]), best

        prints, scores = zip(*training.map(visit, range(len(half))), strict=True)
        return list(prints), torch.stack(scores, dim=1)

    def _choose(self, label: int, found: _Candidates, clip_scores: Tensor, own: Tensor) -> list[int]:
        numbers, picks = found.number.tolist(), self._picks_of(label)
        if missing := [pick for pick in picks if pick not in numbers]:
            raise InputError(f"picks: class {label} has no candidate {missing[0]}; it has {numbers}")
        if picks or not numbers:
            return [numbers.index(pick) for pick in picks]
        weights = found.svms.mean(0)[:, :-1]
        return mining.best_distinct(mining.merit(clip_scores, own), weights, self.per_class, self.max_cosine)

    def _picks_of(self, label: int) -> list[int]:
        return list(dict.fromkeys(number for own, number in self.picks or [] if own == label))


def _is_index(value: object) -> bool:
    return isinstance(value, int) and value >= 0


def _fingerprint(proposals: FeatureSet) -> int:
    sample = proposals.columns["appearance"][:, ::16].detach().half().cpu().numpy()
    return int.from_bytes(hashlib.sha256(sample.tobytes()).digest()[:8], "little", signed=True)


def _fill_empty_half(pools: list[Pool]) -> list[Pool]:
    """With proposals in one half only, there is nothing to hold out: both halves get them."""
    return [pools[0] or pools[1], pools[1] or pools[0]]

"""An articulated figure: its poses, and how it is drawn.

Positions are ``x + iy`` with y down. A pose is in body heights, from the ground under the figure.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

Colour = tuple[int, int, int]

_ARM, _LEG, _TORSO = 0.18, 0.25, 0.32  # limbs have two bones of this length
_SUBPIXEL_BITS = 4  # whole-pixel drawing would make slow limbs jerk


@dataclass(frozen=True)
class Look:
    height_px: float
    girth: float  # 1 is average
    shirt: Colour
    trousers: Colour
    skin: Colour


@dataclass(frozen=True)
class Pose:
    """Where the hip and the ends of the limbs are, the far limb first. Elbows and knees follow."""

    hip: complex = -0.49j
    hands: tuple[complex, complex] = (-0.05 - 0.46j, 0.05 - 0.46j)
    feet: tuple[complex, complex] = (-0.06, 0.06)


def _walk(cycles: float) -> Pose:
    x = 0.3 * (cycles - 1)
    swing = cmath.exp(1j * math.pi * cycles)  # one cycle is one step
    stride = 0.13 * swing.real
    feet = (x - stride + 0.05j * min(0, -swing.imag), x + stride + 0.05j * min(0, swing.imag))
    return Pose(x - 0.48j, (x + stride - 0.47j, x - stride - 0.47j), feet)


def _squat(cycles: float) -> Pose:
    depth = (1 - math.cos(math.pi * cycles)) / 2
    hip = -0.49j + depth * (-0.08 + 0.2j)
    return Pose(hip, (hip + 0.3 - 0.3j, hip + 0.32 - 0.26j))


def _one_hand(hand: complex) -> Pose:
    return replace(Pose(), hands=(Pose().hands[0], hand))


def _wave(cycles: float) -> Pose:
    return _one_hand(0.2 - 1.0j + 0.11 * math.sin(math.tau * cycles))


def _stir(cycles: float) -> Pose:
    return _one_hand(0.24 - 0.62j + 0.055 * cmath.exp(1j * math.tau * cycles))


def _chop(cycles: float) -> Pose:
    return _one_hand(0.24 - 0.62j + 0.07j * math.sin(math.tau * cycles))


# Each maps time, counted in cycles of the movement, to a pose. Chop and stir differ only in the hand's path.
ACTIONS: dict[str, Callable[[float], Pose]] = {
    "chop": _chop,
    "squat": _squat,
    "stir": _stir,
    "walk": _walk,
    "wave": _wave,
}


def draw_figure(image: np.ndarray, pose: Pose, look: Look, ground_px: complex) -> None:
    """Paint the figure, facing right, on an ``(H, W, 3)`` uint8 image."""

    def bone(a: complex, b: complex, width: float, colour: Colour) -> None:
        width_px = width * look.girth * look.height_px
        _spotted_line(image, ground_px + a * look.height_px, ground_px + b * look.height_px, width_px, colour)

    shoulder = pose.hip - _TORSO * 1j

    def limbs(side: int) -> None:
        knee = _joint(pose.hip, pose.feet[side], _LEG, bend=-1)
        bone(knee, pose.feet[side], 0.07, look.trousers)
        bone(pose.hip, knee, 0.085, look.trousers)
        elbow = _joint(shoulder, pose.hands[side], _ARM, bend=1)
        bone(shoulder, elbow, 0.065, look.shirt)
        bone(elbow, pose.hands[side], 0.06, look.shirt)
        bone(pose.hands[side], pose.hands[side], 0.085, look.skin)

    limbs(0)
    bone(pose.hip - 0.03j, shoulder + 0.03j, 0.15, look.shirt)
    bone(shoulder - 0.11j, shoulder - 0.13j, 0.115, look.skin)
    limbs(1)


def _joint(root: complex, end: complex, length: float, *, bend: int) -> complex:
    """The point ``length`` away from both ends of a limb, on the side that ``bend`` picks."""
    half = (end - root) / 2
    return root + half + bend * 1j * half / abs(half) * math.sqrt(max(0, length**2 - abs(half) ** 2))


def _spotted_line(image: np.ndarray, a: complex, b: complex, width_px: float, colour: Colour) -> None:
    """The spots ride on the line, so that optical flow sees motion along it too."""
    cv2.line(image, _fixed(a), _fixed(b), colour, round(width_px), cv2.LINE_AA, _SUBPIXEL_BITS)
    shade = tuple(channel // 4 for channel in colour)
    across = cmath.rect(width_px / 5, cmath.phase(b - a) + math.pi / 2)
    radius = round(width_px / 6 * 2**_SUBPIXEL_BITS)
    for along, side in ((0.1, 1), (0.35, -1), (0.55, 1), (0.85, -1)):
        centre = _fixed(a + along * (b - a) + side * across)
        cv2.circle(image, centre, radius, shade, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _fixed(point: complex) -> tuple[int, int]:
    return round(point.real * 2**_SUBPIXEL_BITS), round(point.imag * 2**_SUBPIXEL_BITS)

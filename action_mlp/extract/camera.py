"""Estimating the camera's share of the flow (Wang and Schmid, 2013)."""

import cv2
import numpy as np
from torch import Tensor

from action_mlp._util.threads import on_host_threads
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.image.soft import refuse_gradient
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.motion.tracking import at_candidates
from action_mlp.ops.regions.superpixels import pixel_positions

MIN_MATCHES = 50
MAX_MATCHES = 600  # more cost time and add no precision
MIN_INLIERS = 25
INLIER_PX = 1.0


def camera_flow(flow: Tensor, trusted: Tensor, stride: int) -> Tensor:
    """For each field, the flow of the homography that most points follow, or zeros if too few agree.

    Args:
        flow: ``(..., 2, H, W)``.
        trusted: The cells at whose candidate points the flow counts, as ``textured`` gives them.
        stride: The side of a cell.
    """
    grid = pixel_positions(*plane_size(flow), flow.device)
    points = at_candidates(grid, stride).flatten(1).T.numpy(force=True)
    moves = at_candidates(flow.flatten(0, -4).float(), stride).flatten(2).mT.numpy(force=True)
    pairs = list(zip(moves, trusted.flatten(0, -3).flatten(1).numpy(force=True), strict=True))
    matrices = on_host_threads(lambda pair: _homography(points[pair[1]], pair[0][pair[1]]), pairs)
    (x, y), (a, b, c) = grid.flatten(1), grid.new_tensor(np.stack(matrices)).split(1, dim=2)
    place, depth = (a * x + (b * y + c)).split(2, dim=1)
    possible = depth.amin(2, keepdim=True) > 0  # no camera sends part of the frame through infinity
    field = (place / depth - grid.flatten(1)).where(possible, 0).view_as(flow)
    return refuse_gradient(field, flow, why="remove_camera_motion has no gradient: RANSAC fits the camera")


def _homography(points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    if len(points) < MIN_MATCHES:
        return np.eye(3)
    some = spread(len(points), MAX_MATCHES).numpy()
    # OpenCV seeds its sampling anew in each call, so a pair's result depends on nothing else.
    matrix, inliers = cv2.findHomography(points[some], points[some] + moves[some], cv2.RANSAC, INLIER_PX)
    return np.eye(3) if matrix is None or inliers.sum() < MIN_INLIERS else matrix

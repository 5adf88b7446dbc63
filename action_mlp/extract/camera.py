"""Estimating the camera's share of the flow (Wang and Schmid, 2013)."""

import cv2
import torch
from torch import Tensor

from action_mlp.ops.learning.sampling import spread

MIN_MATCHES = 50
MAX_MATCHES = 600  # more cost time and add no precision
MIN_INLIERS = 25
INLIER_PX = 1.0


def camera_flow(flow: Tensor, points: Tensor) -> Tensor:
    """The flow of the homography that most points follow, or zeros if too few agree. It has no gradient.

    Args:
        flow: ``(2, H, W)``.
        points: ``(N, 2)`` whole ``(x, y)`` at which the flow can be trusted.
    """
    field = torch.zeros_like(flow)
    if len(points) < MIN_MATCHES:
        return field
    points = points[spread(len(points), MAX_MATCHES, points.device)]
    targets = points + flow.detach()[:, points[:, 1], points[:, 0]].T
    # OpenCV seeds its sampling anew in each call, so a pair's result depends on nothing else.
    matrix, inliers = cv2.findHomography(
        points.float().cpu().numpy(), targets.cpu().numpy(), cv2.RANSAC, INLIER_PX
    )
    if matrix is None or inliers.sum() < MIN_INLIERS:
        return field
    x = torch.arange(flow.shape[2], dtype=flow.dtype, device=flow.device)
    y = torch.arange(flow.shape[1], dtype=flow.dtype, device=flow.device)[:, None]
    new_x, new_y, depth = (a * x + (b * y + c) for a, b, c in matrix.tolist())
    if depth.min() <= 0:  # it sends part of the frame through infinity, which no camera does
        return field
    return torch.stack([new_x / depth - x, new_y / depth - y])

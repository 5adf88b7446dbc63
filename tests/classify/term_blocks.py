"""Synthetic histograms whose class is known, and what the tests of both classifiers do with them."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from safetensors.torch import load, save

from action_mlp.core.encoded import Encoded


def histograms(labels, width=24, signal=1.0):
    """Noise with zeros, plus ``signal`` in the bin of each row's class."""
    noise = torch.rand(len(labels), width) * (torch.rand(len(labels), width) < 0.6)
    return F.normalize(noise + signal * F.one_hot(labels, width), p=1)


def encoded(*blocks):
    return Encoded(blocks, torch.arange(len(blocks[0].values), device=blocks[0].values.device))


def some_clips(data, rows):
    return encoded(*(replace(block, values=block.values[rows]) for block in data.blocks))


def reloaded(stage):
    fresh = type(stage)(**stage.settings())
    fresh.restore(load(save(stage.learnt())))
    return fresh

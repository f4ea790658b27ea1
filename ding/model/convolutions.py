"""The stacks of convolutions that an image encoder may have."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ding.config import ModelConfig

# (channels, kernel, stride) of each layer
_PLAIN_STACKS = {"nature": [(32, 8, 4), (64, 4, 2), (64, 3, 1)], "small": [(16, 4, 2), (32, 4, 2), (32, 3, 2)]}
_IMPALA_CHANNELS = (16, 32, 32)
_GRID_CHANNELS = (16, 16)
_LARGE_SIDE = 96


class Conv(nn.Conv2d):
    """Computes in the dtype of its input. `gain` is the norm of each filter, if it is initialised orthogonally."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 0, gain: float = math.sqrt(2)
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding)
        self.gain = gain

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        stride = self.stride
        if self.kernel_size == (1, 1):  # with a stride and few channels, torch's backward pass crashes on the CPU
            x, stride = x[..., :: stride[0], :: stride[1]], (1, 1)
        return functional.conv2d(x, self.weight.to(x.dtype), self.bias.to(x.dtype), stride, self.padding)


class Norm(nn.GroupNorm):
    """Wu and He 2018. Unlike batch normalisation, it is the same in acting and learning, at any batch size."""

    def __init__(self, channels: int) -> None:
        super().__init__(max(groups for groups in range(1, 9) if channels % groups == 0), channels)

    def forward(self, x: Tensor) -> Tensor:
        return functional.group_norm(x, self.num_groups, self.weight.to(x.dtype), self.bias.to(x.dtype))


class ChannelNorm(nn.LayerNorm):
    """Layer norm of the channels at each place of an image [N, C, H, W]."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
        return functional.layer_norm(x.permute(0, 2, 3, 1), self.normalized_shape, weight, bias).permute(0, 3, 1, 2)


class Residual(nn.Module):
    """IMPALA's block."""

    def __init__(self, channels: int, gain: float) -> None:
        super().__init__()
        self.first, self.second = (Conv(channels, channels, 3, padding=1, gain=gain) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x.relu()).relu_())


class BasicBlock(nn.Module):
    """He et al. 2016, https://arxiv.org/abs/1512.03385, figure 2, with option B's shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.branch = nn.Sequential(
            Conv(inputs, outputs, 3, stride, 1),
            Norm(outputs),
            nn.ReLU(),
            Conv(outputs, outputs, 3, 1, 1),
            Norm(outputs),
        )
        self.shortcut = nn.Sequential(*([Conv(inputs, outputs, 1, stride), Norm(outputs)] if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return (self.shortcut(x) + self.branch(x)).relu_()


class StripPooled(nn.Sequential):
    """Layers whose output is followed by the maxima of each row and column at some depths: [N, C, H, W] → [N, F, 1, 1].

    The strips are those of Hou et al. 2020, https://arxiv.org/abs/2003.13328, who take their means. A row's maximum
    tells an object's height wherever it is in that row, so what is learned at one place also holds at the others.
    """

    def __init__(self, layers: list[nn.Module], pooled_depths: set[int]) -> None:
        """A depth is the number of layers that the input has passed through."""
        super().__init__(*layers)
        self._pooled_depths = pooled_depths

    def forward(self, x: Tensor) -> Tensor:
        strips: list[Tensor] = []
        for depth, layer in enumerate(self, 1):
            x = layer(x)
            if depth in self._pooled_depths:
                height, width = x.shape[2:]
                strips = [functional.max_pool2d(x, (1, width)), functional.max_pool2d(x, (height, 1)), *strips]
        return torch.cat([each.permute(0, 2, 3, 1).flatten(1) for each in (x, *strips)], dim=1)[:, :, None, None]


def make_convolutions(kind: str, channels: int, side: int, cfg: ModelConfig) -> nn.Sequential:
    layers: list[nn.Module] = []
    if kind == "resnet18":
        return _resnet18(channels, side, cfg.resnet_width)
    if kind == "grid":  # every layer keeps the grid's size, since each cell matters
        for inputs, outputs in itertools.pairwise((channels, *(cfg.image_channels or _GRID_CHANNELS))):
            layers += _activated(Conv(inputs, outputs, 3, padding=1), cfg)
        return nn.Sequential(*layers)
    if kind == "resnet":  # IMPALA's large network, figure 3 of the paper
        widths = cfg.image_channels or _IMPALA_CHANNELS
        # Nothing normalises the sum of the branches, so each is scaled by 1/√(blocks), as in PPG's code.
        gain = (2 * len(widths)) ** -0.25
        for width in widths:
            layers += [Conv(channels, width, 3, padding=1, gain=1.0), nn.MaxPool2d(3, 2, 1)]
            layers += [Residual(width, gain), Residual(width, gain)]
            channels = width
        return nn.Sequential(*layers, nn.ReLU(inplace=True))
    pooled_depths = set()
    for index, (usual, kernel, stride) in enumerate(_PLAIN_STACKS[kind]):
        width = cfg.image_channels[index] if cfg.image_channels else usual
        layers += _activated(Conv(channels, width, kernel, stride), cfg)
        channels = width
        if index + 1 in cfg.strip_pooling:
            pooled_depths.add(len(layers))
    return StripPooled(layers, pooled_depths) if pooled_depths else nn.Sequential(*layers)


def _activated(conv: Conv, cfg: ModelConfig) -> list[nn.Module]:
    return [conv, *([ChannelNorm(conv.out_channels)] if cfg.conv_layer_norm else []), nn.ReLU(inplace=True)]


def _resnet18(channels: int, side: int, width: int) -> nn.Sequential:
    """Small images keep their size through the first layer, as in the paper's CIFAR networks.

    Departures: group normalisation, and the encoder's dense layer between the pooling and the output.
    """
    if side >= _LARGE_SIDE:
        layers = [Conv(channels, width, 7, 2, 3), Norm(width), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    else:
        layers = [Conv(channels, width, 3, 1, 1), Norm(width), nn.ReLU()]
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    layers += itertools.starmap(BasicBlock, itertools.pairwise(widths))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1))

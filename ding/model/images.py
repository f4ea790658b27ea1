"""Convolutional encoders."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from ding.config import ModelConfig
from ding.model.backgrounds import Backgrounds
from ding.model.convolutions import make_convolutions
from ding.model.dense import Dense
from ding.model.moments import RunningMoments
from ding.utils.errors import InputError

_SMALLEST_SIDE = {"nature": 36, "small": 18, "resnet": 1, "resnet18": 1}
_FEATURE_SIZES = {"nature": 512, "grid": 128}  # the others have 256
_CENTERING_GAIN = 8  # what moves in a frame is small, and faint once the background is gone


def _channels_height_width(shape: tuple[int, ...], kind: str) -> tuple[int, ...]:
    """The axes of an image in that order. The channels are at whichever end is shorter.

    A grid may have more channels than rows, so there two equal axes side by side are taken as its height and width.
    """
    if kind == "grid" and shape[1] in (shape[0], shape[2]):
        return (2, 0, 1) if shape[0] == shape[1] else (0, 1, 2)
    return (2, 0, 1) if shape[2] < shape[0] else (0, 1, 2)


def _image_shape(space: Any) -> tuple[int, ...]:
    """Of one frame, if the space is a stack of them."""
    return (1, *space.shape) if len(space.shape) == 2 else space.shape[-3:]


def image_encoder_for(space: spaces.Space, encoder: str, frame_axis: bool = False) -> str | None:
    """Which convolutions read this part of an observation; None if it is flattened. `frame_axis` is EnvSpec's."""
    rank = len(space.shape or ())
    if encoder == "grid":
        return encoder if rank in (2, 3, 4) else None
    if encoder == "mlp" or not isinstance(space, spaces.Box):
        return None
    if not (rank == 3 or (rank == 2 and space.dtype == np.uint8) or (rank == 4 and frame_axis)):
        return None
    shape = _image_shape(space)
    side = min(shape[axis] for axis in _channels_height_width(shape, encoder)[1:])
    if encoder == "auto":
        return "nature" if side >= 64 else "small" if side >= _SMALLEST_SIDE["small"] else None
    if side < _SMALLEST_SIDE[encoder]:
        raise InputError(
            f"the {encoder} encoder needs images of {_SMALLEST_SIDE[encoder]} pixels a side, not {space.shape}; "
            "policy.model.encoder: grid reads small grids and boards"
        )
    return encoder


class ImageEncoder(nn.Module):
    """[N, *space.shape] in the env's dtype and either channel order → [N, size].

    A space with four axes is a stack of frames, whose channels are joined.
    """

    def __init__(self, space: Any, kind: str, cfg: ModelConfig, dtype: torch.dtype) -> None:
        super().__init__()
        self._shape = _image_shape(space)
        order = (0, 1, 2) if len(space.shape) == 2 and kind == "grid" else _channels_height_width(self._shape, kind)
        self._channels_lead = order[0] == 0
        channels, height, width = (self._shape[axis] for axis in order)
        self._frames = space.shape[0] if len(space.shape) == 4 else 1
        channels *= self._frames
        self.kind, self.area = kind, height * width
        self.cells = _cell_encoder(space) if kind == "grid" else None
        if self.cells is not None:
            channels, high = self.cells.count * channels, 1.0
        else:
            is_box = isinstance(space, spaces.Box)
            high = float(np.abs([space.low.min(), space.high.max()], dtype=float).max()) if is_box else 1.0
        self._scale = (_CENTERING_GAIN if cfg.pixel_centering else 1) / (high if 0 < high <= 65535 else 1)
        self.compute_dtype = dtype = torch.float32 if kind == "grid" else dtype  # narrow layers gain nothing from bf16
        self.background: RunningMoments | Backgrounds | None = None
        if cfg.pixel_centering:
            shape = height, width, channels
            self.background = Backgrounds(cfg.backgrounds, *shape) if cfg.backgrounds > 1 else RunningMoments(*shape)
        self.convolutions = make_convolutions(kind, channels, min(height, width), cfg)
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.size = cfg.image_feature_size or _FEATURE_SIZES.get(kind, 256)
        with torch.no_grad():
            flat_size = self.convolutions(torch.zeros(1, channels, height, width)).numel()
        self.dense = Dense(flat_size, self.size, dtype=dtype)
        self.norm = nn.LayerNorm(self.size) if cfg.image_layer_norm else None

    def forward(self, image: Tensor) -> Tensor:
        x = self._channels_last(image).to(self.compute_dtype, memory_format=torch.contiguous_format, copy=True)
        if isinstance(self.background, Backgrounds):
            x.sub_(self.background(x))
        elif self.background is not None:
            x.sub_(self.background.mean.to(x.dtype))
        # [N, C, H, W] with the channels innermost in memory, which is the convolutions' fast layout.
        x = self.convolutions(x.mul_(self._scale).permute(0, 3, 1, 2))
        x = self.dense(x.permute(0, 2, 3, 1).flatten(1))
        return (x if self.norm is None else self.norm(x.float())).relu_()

    def observe(self, image: Tensor, learning: bool) -> None:
        if self.background is not None and not learning:
            self.background.update(self._channels_last(image).float())

    def _channels_last(self, image: Tensor) -> Tensor:
        image = image.reshape(-1, *self._shape)
        # Stacking bytes takes a third of the time that a transposing copy does.
        image = torch.stack(image.unbind(1), dim=-1) if self._channels_lead else image
        if self._frames > 1:
            image = torch.cat(image.reshape(-1, self._frames, *image.shape[1:]).unbind(1), dim=-1)
        return image if self.cells is None else self.cells(image)


class OneHotCells(nn.Module):
    """A MultiDiscrete grid [N, H, W, C] → [N, H, W, C × count], with a channel for each value."""

    values: Tensor

    def __init__(self, space: spaces.MultiDiscrete) -> None:
        super().__init__()
        values = torch.arange(int(space.start.min()), int((space.start.astype(np.int64) + space.nvec).max()))
        self.register_buffer("values", values, persistent=False)
        self.count = len(values)

    def forward(self, grid: Tensor) -> Tensor:
        return (grid.long()[..., None] == self.values).flatten(-2).float()


class LogCells(nn.Module):
    """log(1 + x), for grids of bytes. They often hold small codes, as MiniGrid's do, which x / 255 would make faint."""

    count = 1

    def forward(self, grid: Tensor) -> Tensor:
        return (grid.float() + 1).log()


def _cell_encoder(space: Any) -> OneHotCells | LogCells | None:
    if isinstance(space, spaces.MultiDiscrete):
        return OneHotCells(space)
    return LogCells() if space.dtype == np.uint8 and space.high.max() == 255 else None

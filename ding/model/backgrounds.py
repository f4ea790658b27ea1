"""The backgrounds of images that come from several scenes, such as the games of a multi-task run."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_STRIDE = 3  # scenes differ in large areas, so a ninth of the pixels tells them apart


class Backgrounds(nn.Module):
    """The mean images of `count` clusters, by sequential k-means (MacQueen 1967).

    One mean over all scenes would leave most of each background in its images, where it would drown what moves.
    """

    means: Tensor
    sizes: Tensor

    def __init__(self, count: int, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(count, height, width, channels))
        self.register_buffer("sizes", torch.zeros(count, dtype=torch.int64))

    def forward(self, images: Tensor) -> Tensor:
        """[N, H, W, C] → the nearest mean of each image, in the same shape and dtype."""
        return self.means.to(images.dtype)[self._distances(images).argmin(1)]

    @torch.no_grad()
    def update(self, images: Tensor) -> None:
        """`images` is [N, H, W, C]. Those with a non-finite pixel are ignored, since a mean could never recover."""
        images = images[images.flatten(1).isfinite().all(1)]
        if not len(images):
            return
        # Each empty cluster starts at the image that is farthest from the others (Gonzalez 1985).
        for empty in (self.sizes == 0).nonzero()[:, 0]:
            self.means[empty], self.sizes[empty] = images[self._distances(images).amin(1).argmax()], 1
        members = functional.one_hot(self._distances(images).argmin(1), len(self.sizes))  # [N, count]
        joined = members.sum(0)
        self.sizes += joined
        shifts = members.T.float() @ images.flatten(1) - joined[:, None] * self.means.flatten(1)
        self.means += (shifts / self.sizes[:, None]).view_as(self.means)

    def _distances(self, images: Tensor) -> Tensor:
        """[N, count], squared. An empty cluster is infinitely far."""
        x, means = (each[:, ::_STRIDE, ::_STRIDE].flatten(1).float() for each in (images, self.means))
        distances = x.square().sum(1, keepdim=True) - 2 * x @ means.T + means.square().sum(1)
        return torch.where(self.sizes > 0, distances, torch.inf)

import numpy as np
import torch
from gymnasium import spaces

from ding.config import ModelConfig
from ding.model.backgrounds import Backgrounds
from ding.model.images import ImageEncoder


def scenes(count, each):
    """Images [count × each, 20, 20, 1] of `count` fixed backgrounds, each with one bright pixel at a random place."""
    torch.manual_seed(0)
    images = torch.randint(100, (count, 400)).repeat(each, 1)
    images[torch.arange(len(images)), torch.randint(400, (len(images),))] += 150
    return images.view(-1, 20, 20, 1).to(torch.uint8)


def what_the_convolutions_see(images, **keys):
    cfg = ModelConfig(pixel_centering=True, **keys)
    encoder, seen = ImageEncoder(spaces.Box(0, 255, (20, 20, 1), np.uint8), "small", cfg, torch.float32), []
    for batch in images.split(30):
        encoder.observe(batch, learning=False)
    encoder.convolutions.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    encoder(images)
    return seen[0].flatten(1)


def test_only_what_moves_is_left_of_each_scene():
    images = scenes(3, 200)
    assert ((what_the_convolutions_see(images, backgrounds=3).abs() > 0.5).sum(1) == 1).all()
    assert ((what_the_convolutions_see(images).abs() > 0.5).sum(1) > 100).all()


def test_images_are_left_as_they_are_before_the_first_update():
    assert not Backgrounds(3, 20, 20, 1)(scenes(3, 2).float()).any()


def test_a_first_batch_that_is_too_small_or_not_finite_does_no_harm():
    images, backgrounds = scenes(2, 100).float(), Backgrounds(4, 20, 20, 1)
    backgrounds.update(torch.full((1, 20, 20, 1), torch.nan))
    backgrounds.update(images[:2])
    backgrounds.update(images[2:])
    assert (images - backgrounds(images)).abs().mean() < 2

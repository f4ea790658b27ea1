import numpy as np
import pytest
import torch
from gymnasium import spaces

from ding.config import ModelConfig
from ding.model.convolutions import StripPooled, make_convolutions
from ding.model.images import ImageEncoder


def test_the_maxima_of_rows_and_columns_follow_the_last_layers_output():
    image = torch.tensor([[1.0, 5, 2], [4, 0, 3]])
    features = StripPooled([torch.nn.ReLU(), torch.nn.MaxPool2d((2, 3))], {1})(image[None, None])
    assert features.flatten().tolist() == [5, 5, 4, 4, 5, 3]


def test_an_object_that_moves_along_a_row_leaves_the_features_of_the_rows_as_they_were():
    convolutions = make_convolutions("small", 1, 42, ModelConfig(strip_pooling=(2,)))
    images = torch.zeros(3, 1, 42, 42)
    for image, (row, column) in zip(images, [(12, 12), (12, 28), (28, 12)]):
        image[0, row, column] = 1
    _, rows, columns = convolutions(images).flatten(1).split([4 * 4 * 32, 9 * 32, 9 * 32], dim=1)
    assert torch.allclose(rows[0], rows[1]) and not torch.allclose(rows[0], rows[2])
    assert torch.allclose(columns[0], columns[2]) and not torch.allclose(columns[0], columns[1])


@pytest.mark.parametrize("kind", ["small", "nature"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_image_need_not_be_square(kind, dtype):
    encoder = ImageEncoder(spaces.Box(0, 255, (40, 64, 3), np.uint8), kind, ModelConfig(strip_pooling=(1, 2)), dtype)
    assert encoder(torch.zeros(2, 40, 64, 3, dtype=torch.uint8)).shape == (2, encoder.size)

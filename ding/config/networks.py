"""The keys of `policy.model` that every policy has."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ding.config.code import NameOrCode, OptionalCode, is_code
from ding.config.fields import Count, Section, Whole
from ding.config.markers import WEIGHT_BYTES, Memory, Width, Widths
from ding.config.usage import Usage, idle_if
from ding.utils.errors import unknown

ENCODERS = ("auto", "grid", "mlp", "nature", "resnet", "resnet18", "small")
CODE_KEYS = ("encoder", "network", "critic_network")  # those that may name the user's code

Layers = Widths[tuple[Count, ...]]
Channels = Widths[Annotated[tuple[Count, ...], Field(min_length=1)]]
LSTMSize = Annotated[Width[Whole], Memory(4 * WEIGHT_BYTES, power=2)]
MemorySize = Annotated[Width[Count | None], Memory(3 * WEIGHT_BYTES, power=2)]
MemoryKind = Literal["lstm", "gru", "transformer"]

DEFAULT_MEMORY_SIZE = 64
DEFAULT_CONTEXT = 32  # steps; also the default unroll_len wherever policy.model.memory is set


class ModelConfig(Section):
    """The keys of `policy.model`, which describe the policy's networks."""

    encoder: NameOrCode = "auto"
    """The encoder turns an observation into features. It is `auto` (chosen from the observation space), `mlp`, `grid`,
    `nature`, `resnet`, `resnet18`, `small`, or your own module as `file.py:Name`."""
    network: OptionalCode = None
    """Your own module replaces the whole network, and is built as `Name(observation_space, outputs)`. With None, the
    built-in network is used."""
    critic_network: OptionalCode = None
    """Your own module replaces the critic's whole network. With None, the critic is built in the same way as
    `network`."""
    critic_only_keys: tuple[str, ...] = ()
    """Only the critics see these entries of a Dict observation. The actor does not."""
    encoder_hidden_size_list: Layers = (64, 64)
    """These are the widths of the dense hidden layers. They are not used if the observation has only images."""
    image_channels: Channels | None = None
    """These are the output channels of each convolution or resnet stage: three numbers, or any count of them for
    `grid`. With None, the encoder uses its usual channels."""
    image_feature_size: Width[Count | None] = None
    """This is the width of the dense layer after the convolutions. None means 512 for `nature`, 128 for `grid`, and 256
    for the other encoders."""
    resnet_width: Annotated[Count, Memory(2000 * WEIGHT_BYTES, power=2)] = 64
    """The first stage of the `resnet18` encoder has this many channels."""
    image_layer_norm: bool = False
    """If true, the dense layer after the convolutions has layer norm before its ReLU."""
    conv_layer_norm: bool = False
    """If true, each convolution has layer norm over its channels, before its ReLU. It does not apply to a resnet."""
    strip_pooling: tuple[Annotated[Count, Field(le=3)], ...] = ()
    """The dense layer of the `small` and `nature` encoders also reads the maximum of each row and each column of these
    convolutions' outputs, counted from 1. This helps where the positions of small objects matter."""
    attention_size: Width[Count] = 64
    """Each item of a Sequence observation, or node of a Graph, is encoded as this many features."""
    attention_layers: Count = 2
    """The items of a Sequence, or the nodes of a Graph, pass through this many self-attention layers."""
    attention_heads: Count = 4
    """Each of those attention layers has this many heads. `attention_size` must be a multiple of it."""
    activation: Literal["relu", "tanh", "elu", "gelu", "leaky_relu", "mish", "silu"] = "relu"
    """This is the activation function of the dense layers."""
    layer_norm: bool = False
    """If true, each dense layer has layer norm before its activation."""
    obs_norm: bool = False
    """If true, vector observations are standardised with their running mean and standard deviation."""
    pixel_centering: bool = False
    """If true, each pixel's mean over the warm-up is subtracted from it, and the result is multiplied by 8."""
    backgrounds: Annotated[Count, Field(le=256)] = 1
    """The warm-up's images are sorted into this many clusters, and `pixel_centering` subtracts the mean of the nearest
    one. For a run on several games, give their number."""
    freeze_obs_norm: bool = False
    """If true, the statistics of `obs_norm` and `pixel_centering` keep the values that were loaded, and are not
    updated."""
    obs_shape: Count | tuple[Count, ...] | None = None
    """You never need to set this, because the env gives the observation shape. A value is only checked against the
    env."""
    action_shape: Count | tuple[Count, ...] | None = None
    """You never need to set this, because the env gives the action shape. A value is only checked against the env."""

    @field_validator("encoder")
    @classmethod
    def _known_encoder(cls, encoder: Any) -> Any:
        if not is_code(encoder) and encoder not in ENCODERS:
            raise unknown("encoder", encoder, ENCODERS)
        return encoder

    @model_validator(mode="after")
    def _sizes_fit_the_encoder(self) -> Self:
        if self.image_channels and len(self.image_channels) != 3 and self.encoder != "grid":
            raise ValueError("image_channels should be three numbers, unless the encoder is grid")
        return self

    @property
    def memory_units(self) -> int:
        """The width of the memory layer, or 0 if there is none."""
        return getattr(self, "lstm_size", 0)  # a user's own section may declare just this key

    @property
    def has_memory(self) -> bool:
        """Whether the networks have a memory layer."""
        return self.memory_units > 0

    def own_code(self) -> dict[str, Any]:
        """Returns the user's own modules, by the key that names each: `encoder`, `network` or `critic_network`."""
        return {key: getattr(self, key) for key in CODE_KEYS if is_code(getattr(self, key))}

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        own, kinds = is_code(self.encoder) or usage.only_own_networks, usage.image_encoders
        replaced = f"your own {'network' if usage.only_own_networks else 'encoder'} takes the place of the built-in one"
        of_images = ["image_channels", "image_feature_size", "resnet_width", "image_layer_norm", "pixel_centering"]
        of_images += ["conv_layer_norm", "strip_pooling", "backgrounds"]
        of_items = "attention_size", "attention_layers", "attention_heads"
        deep = self.encoder_hidden_size_list and not usage.has_hidden_layers
        return (
            idle_if(usage.only_own_networks and not usage.has_side_networks, replaced, "encoder")
            | idle_if(own or not usage.has_items, replaced if own else "there is no Sequence or Graph", *of_items)
            | idle_if(not (self.obs_norm or self.pixel_centering), "obs_norm is off", "freeze_obs_norm")
            | idle_if(not self.pixel_centering, "pixel_centering is off", "backgrounds")
            | idle_if("resnet18" not in kinds, "the encoder is not resnet18", "resnet_width")
            | idle_if(kinds == {"resnet18"}, "resnet18 takes its channels from resnet_width", "image_channels")
            | idle_if(kinds <= {"resnet", "resnet18"}, "the encoder is a resnet", "conv_layer_norm")
            | idle_if(not kinds & {"small", "nature"}, "the encoder is neither small nor nature", "strip_pooling")
            | idle_if(not kinds, replaced if own else "no part of the observation is read as an image", *of_images)
            | idle_if(
                self.obs_norm and not usage.has_vectors,
                replaced if own else "no part of the observation is a vector of numbers",
                "obs_norm",
            )
            | idle_if(
                deep,
                replaced if own else "the observation has only images; see image_feature_size",
                "encoder_hidden_size_list",
                "activation",
                "layer_norm",
            )
        )

    def feedforward(self, **changes: Any) -> "ModelConfig":
        """Returns the section for an extra network, such as a reward model's, with the keys in `changes` replaced.

        It has the same encoder, sees the whole observation with `obs_norm`, and has no memory.
        """
        own = {key: getattr(self, key) for key in ModelConfig.model_fields}
        built_in = {"network": None, "critic_network": None, "critic_only_keys": ()}
        return ModelConfig.model_construct(None, **own | {"obs_norm": True} | built_in | changes)


class RecurrentModelConfig(ModelConfig):
    """The keys of `policy.model` for a policy whose networks may have a memory."""

    memory: MemoryKind | None = None
    """This adds a layer that remembers the episode so far: `lstm`, `gru` or `transformer`. With None, there is no
    memory unless `lstm_size` is above 0."""
    memory_size: MemorySize = None
    """This is the width of the memory layer. None means `lstm_size` if that is above 0, and 64 otherwise."""
    memory_context: Annotated[Count, Memory(4, ("batch",))] = DEFAULT_CONTEXT
    """A transformer memory attends to this many earlier steps."""
    memory_layers: Annotated[Count, Memory(100_000)] = 2
    """A transformer memory has this many layers."""
    memory_heads: Count = 4
    """A transformer memory has this many attention heads. `memory_size` must be a multiple of it."""
    lstm_size: LSTMSize = 0
    """A value above 0 is short for `memory: lstm` with this `memory_size`. With 0, only the key `memory` adds a
    memory."""
    lstm_feedback: bool = True
    """If true, the memory, of any kind, also gets the previous action and reward as inputs."""

    @property
    def memory_units(self) -> int:
        if self.memory is None and not self.lstm_size:
            return 0
        return self.memory_size or self.lstm_size or DEFAULT_MEMORY_SIZE

    def without_memory(self) -> Self:
        """Returns a copy of this section that has no memory layer."""
        return self.model_copy(update={"memory": None, "lstm_size": 0})

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.memory == "transformer" and self.memory_units % self.memory_heads:
            raise ValueError(f"memory_size ({self.memory_units}) should be a multiple of memory_heads")
        return self

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        of_transformers = "memory_context", "memory_layers", "memory_heads"
        return (
            super().idle_keys(usage)
            | idle_if(self.memory != "transformer", "policy.model.memory is not transformer", *of_transformers)
            | idle_if(
                not self.has_memory, "there is no memory; see policy.model.memory", "lstm_feedback", "memory_size"
            )
            | idle_if(self.memory and self.memory_size, "memory_size takes its place", "lstm_size")
        )


def with_default_context(given: Any) -> Any:
    """A policy's section, in which sequences are long enough by default for a memory to learn from."""
    names_memory = isinstance(given, dict) and isinstance(given.get("model"), dict) and given["model"].get("memory")
    return {"unroll_len": DEFAULT_CONTEXT} | given if names_memory else given

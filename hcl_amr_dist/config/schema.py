"""The schema of a training config."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from hcl_amr_dist.choices import Convention
from hcl_amr_dist.config.loading import ConfigSection, read_settings, set_dotted_key, validate_settings
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.parse_options import BeamSize, ParseOptions
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.reading import OnError, ReaderOptions

HistoryVariant = Literal["adjacent", "ancestor", "adjacent+ancestor", "all", "random"]
FutureVariant = Literal["adjacent", "all", "random"]
Precision = Literal["auto", "float32", "bfloat16"]

NAME_PATTERN = r"^\w[\w.-]*$"
# Prefixes of the dotted keys that affect only where a run executes, and of those that name its inputs.
PLACEMENT_KEYS = (
    "output",
    "cluster.",
    "training.pass_tokens",
    "training.compile",
    "training.checkpoint_seconds",
    "training.zero_stage",
    "training.max_loss_increase",
)
INPUT_KEYS = ("data.train", "data.silver", "data.dev", "data.test.", "model.pretrained", "distillation.")
_READER_KEYS = ("data.encoding", "data.sentence_key", "data.graph_column", "data.on_error")


def _reject_credentials(location: str) -> str:
    if redact_credentials(location) != location:
        raise ValueError("credentials would appear in logs; put them in the environment")
    return location


def _validate_step_count(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Replace the union's error for each alternative with one message."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("expected an integer of at least 0, or auto") from None


NonNegativeInt = Annotated[int, Field(ge=0)]
StepCount = Annotated[NonNegativeInt | Literal["auto"], WrapValidator(_validate_step_count)]
PositiveInt = Annotated[int, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=100)]
Location = Annotated[str, Field(min_length=1), AfterValidator(_reject_credentials)]
Weight = Annotated[float, Field(gt=0, le=1000)]
Locations = Annotated[
    list[Location],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class DataConfig(ConfigSection):
    train: Annotated[dict[Location, Weight], Field(min_length=1)]
    silver: dict[Location, Weight] = Field(default_factory=dict)
    dev: Annotated[Locations, Field(min_length=1)]
    test: dict[Name, Location] = Field(default_factory=dict)
    set_aside: NonNegativeInt = 0
    max_tokens: Annotated[int, Field(ge=4, le=1024)] = 1024
    branch_order: Literal["sentence", "written"] = "sentence"
    variants: Annotated[int, Field(ge=0, le=100)] = 0
    informal_fraction: Annotated[float, Field(ge=0, le=1)] = 0.0
    wiki: Literal["mark", "written", "remove"] = "mark"
    min_confidence: Fraction = 0.0
    drop_doubtful: bool = False
    remove_overlap: bool = True
    encoding: str = "utf-8"
    sentence_key: str | None = None
    graph_column: str | None = None
    on_error: OnError = "fail"

    @property
    def reader_options(self) -> ReaderOptions:
        return ReaderOptions(self.encoding, self.sentence_key, self.graph_column, self.on_error)

    @property
    def held_out_sources(self) -> list[str]:
        return [*self.dev, *self.test.values()]

    @property
    def sources(self) -> list[str]:
        return [*self.train, *self.silver, *self.held_out_sources]

    def get_held_out_count(self, corpus: str) -> int:
        """Return how many entries at the end of `corpus` are held out from training."""
        role_count = (corpus in self.dev) + (corpus in self.test.values())
        return self.set_aside * role_count if corpus in self.train else 0

    @model_validator(mode="after")
    def _validate_set_aside(self) -> Self:
        if self.set_aside and not any(map(self.get_held_out_count, self.train)):
            raise ValueError("`set_aside` needs a corpus of `train` to have the same name in `dev` or `test`")
        return self

    @field_validator("train", "silver", mode="before")
    @classmethod
    def _apply_default_weights(cls, value: Any) -> Any:
        sources = [value] if isinstance(value, str) else value or []
        is_list = isinstance(sources, list) and all(isinstance(source, str) for source in sources)
        return dict.fromkeys(sources, 1.0) if is_list else value

    @field_validator("test", mode="before")
    @classmethod
    def _apply_default_test_name(cls, value: Any) -> Any:
        return {"test": value} if isinstance(value, str) else value or {}


class ModelConfig(ConfigSection):
    pretrained: Location = "facebook/bart-base"
    dropout: Fraction = 0.1
    history: HistoryVariant = "adjacent"
    fused_heads: NonNegativeInt = 4
    gat_heads: PositiveInt = 12
    attachment: bool = True
    pointer_attention: bool = True
    normalize_values: bool = False
    define_pointers: bool = True
    min_frame_count: PositiveInt = 10
    wiki_titles: Literal["words", "written"] = "words"
    quoted_concepts: bool = False

    @model_validator(mode="after")
    def _validate_pointers(self) -> Self:
        if not (self.define_pointers or self.pointer_attention):
            raise ValueError("`define_pointers: false` needs `pointer_attention`")
        return self


class LossConfig(ConfigSection):
    future: FutureVariant = "adjacent"
    future_weight: NonNegativeFloat = 0.1
    label_smoothing: Fraction = 0.1


class CurriculumConfig(ConfigSection):
    structure_steps: StepCount = "auto"
    instance_steps: StepCount = "auto"
    silver_epochs: PositiveInt = 1
    epochs: NonNegativeInt = 12
    variant: Literal["paper", "authors-code"] = "paper"


class TrainingConfig(ConfigSection):
    seed: NonNegativeInt = 0
    optimizer: Literal["adamw", "radam"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 1e-4
    warmup: Fraction = 0.05
    decay: Literal["linear", "constant"] = "linear"
    weight_decay: NonNegativeFloat = 0.004
    clip: NonNegativeFloat = 2.5
    max_loss_increase: Annotated[float, Field(gt=0)] = 1.0
    freeze_subwords: bool = False
    max_updates: PositiveInt | None = None
    batch_tokens: PositiveInt = 512
    count_padding: bool = False
    batches_per_update: PositiveInt = 1
    pass_tokens: PositiveInt | None = None
    precision: Precision = "auto"
    compile: bool | Literal["auto"] = "auto"
    zero_stage: Annotated[int, Field(ge=0, le=3)] = 0
    checkpoint_seconds: NonNegativeFloat = 600


class EvaluationConfig(ConfigSection):
    every: PositiveInt = 1
    beam: BeamSize = ParseOptions.beam
    coverage_penalty: NonNegativeFloat = 1.0
    frame_penalty: NonNegativeFloat = 5.0
    convention: Convention = "default"
    early_stopping: PositiveInt | None = None


class DistillationConfig(ConfigSection):
    teachers: Locations = Field(default_factory=list)
    text: Locations = Field(default_factory=list)
    column: str | None = None
    weight: Weight = 1.0
    min_agreement: Annotated[float, Field(ge=0, le=1)] = 0.0
    drop_doubtful: bool = True

    @model_validator(mode="after")
    def _validate_inputs(self) -> Self:
        if bool(self.teachers) != bool(self.text):
            raise ValueError("set both `teachers` and `text`")
        if (self.min_agreement > 0) != (len(self.teachers) > 1):
            raise ValueError("set `min_agreement` if, and only if, there are several teachers")
        return self


class ClusterConfig(ConfigSection):
    workers: PositiveInt = 1
    device: Literal["auto", "cpu", "gpu"] = "auto"
    cpus_per_worker: PositiveInt | None = None
    autoscaling: bool = False
    max_failures: NonNegativeInt = 3


class Config(ConfigSection):
    """docs/config.md describes every key."""

    name: Name
    output: Location = "runs"
    data: DataConfig
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    curriculum: CurriculumConfig = CurriculumConfig()
    training: TrainingConfig = TrainingConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    distillation: DistillationConfig = DistillationConfig()
    cluster: ClusterConfig = ClusterConfig()

    def get_fingerprint_settings(self) -> dict[str, Any]:
        """Return the settings that affect the result. Inputs are hashed instead, as they were read."""
        settings = self.to_dotted_dict()
        return {
            key: settings[key]
            for key in settings
            if not key.startswith(PLACEMENT_KEYS + INPUT_KEYS + _READER_KEYS)
        }

    def is_set(self, dotted_key: str) -> bool:
        """Return whether the user set `dotted_key`, even if to its default."""
        section, key = dotted_key.split(".")
        return key in getattr(self, section).model_fields_set

    def replace_settings(self, values: Mapping[str, Any]) -> Config:
        """Return a copy with `values`, by dotted key."""
        settings = self.model_dump(exclude_unset=True)
        for key, value in values.items():
            set_dotted_key(settings, key, value)
        return Config.model_validate(settings)

    def to_dotted_dict(self) -> dict[str, Any]:
        """Return every setting by its dotted key."""
        return dict(_flatten_settings(self.model_dump()))


def load_config(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Config:
    """Read a config, apply `KEY=VALUE` overrides, and expand `${VARIABLES}` from the environment."""
    return build_config(read_settings(str(path), overrides), str(path))


def build_config(settings: dict[str, Any], origin: str) -> Config:
    if "sweep" in settings:
        raise InputFileError(origin, None, "it has a `sweep`; run it with `hcl-amr tune`, or add sweep=null")
    config = validate_settings(Config, settings, origin)
    curriculum = config.curriculum
    has_silver = config.data.silver or config.distillation.text
    if not (curriculum.structure_steps or curriculum.instance_steps or curriculum.epochs or has_silver):
        raise InputFileError(origin, None, "curriculum: every stage is 0, so there is nothing to train")
    return config


def _flatten_settings(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if prefix + name in ("data.train", "data.silver"):  # Its keys are corpus paths.
            yield prefix + name, next(iter(value)) if list(value.values()) == [1] else value
        elif prefix + name == "data.dev":
            yield prefix + name, value[0] if len(value) == 1 else value
        elif isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value

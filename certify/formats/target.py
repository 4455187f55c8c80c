"""Targets: what is assessed, and what the data's columns mean."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from certify.files import digest_bytes
from certify.formats.assumptions import Reasons
from certify.formats.base import (
    Format,
    Id,
    Number,
    NumberOrPercent,
    Share,
    Text,
    Texts,
    reject,
    reject_repeats,
)
from certify.formats.declarations import Directions, FeatureGroups, Hazards, Rules, Slices, Terms
from certify.formats.generation import GENERATION, Decoding, Match
from certify.formats.judging import Judge
from certify.formats.spec import Task
from certify.formats.target_parts import TOP_K as TOP_K
from certify.formats.target_parts import File
from certify.formats.target_parts import Join as Join
from certify.formats.target_parts import Protected as Protected
from certify.formats.target_parts import Reasoning as Reasoning
from certify.formats.target_settings import (
    MODALITY_WORDS,
    Endpoint,
    ModalityName,
    Preprocess,
    Reading,
    is_url,
)
from certify.text import quoted

FURTHER_FILES = ("previous_model", "deployment_data", "test_cases", "checklist")
BOXES = "boxes"
JOIN = "join"
DOCUMENT = "documents."
FOR_SIGNING = {"vendor": "YOUR COMPANY", "intended_use": "WHAT IT IS FOR"}
"""The keys that a signed run must have, with the words that stand for them in a draft."""

_FOR_ONE_MODALITY: dict[tuple[str, ...], ModalityName] = {
    ("terms",): "text",
    ("image_folder",): "image",
    ("reasoning", "irrelevant"): "table",
    ("reasoning", "forbidden"): "table",
    ("reasoning", "highlights"): "text",
    **{("reasoning", key): "image" for key in ("boxes", "box_classes", "masks", "layer")},
}
_FOR_GENERATION = (
    "prompt",
    "system",
    "decoding",
    "match",
    "choices",
    "finish_reason",
    "judge",
    "judges",
)
_NOT_FOR_GENERATION = (
    *("text", "image", "features", "classes", "favorable", "positive", "decision_threshold"),
)
_FOR_A_MODEL = (
    *("function", "categories", "zero_is_missing", "missing_value", "early_stopping"),
    *("offset", "exposure", "sensitive_features"),
)
_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


def split_function(model: str) -> tuple[str, str | None]:
    """Split `code.py:predict` into the file and the function."""
    found = re.fullmatch(rf"(.+\.py)::?({_NAME})(?:\(\))?", model)
    return (found[1], found[2]) if found and "://" not in model else (model, None)


def _function(text: str) -> str:
    module, colon, name = text.removesuffix("()").rpartition(":")
    module = re.sub(r"[/\\]", ".", module.removesuffix(".py").removeprefix("./"))
    if not re.fullmatch(_NAME, name) or (colon and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", module)):
        raise ValueError(f"is {quoted(text)}, but must have the form module:name.")
    return module + colon + name


def _none_as_false(value: object) -> object:
    return False if value is not None and str(value).lower() in ("false", "no", "none") else value


def _attributes(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return [item if isinstance(item, dict | Protected) else {"column": item} for item in items]


class Target(Format):
    """A model, its test data and their meaning. Paths are relative to this file."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    name: Text
    """The model's name for readers."""
    vendor: Text | None = None
    """Who supplies the model. Needed for signing."""
    intended_use: Text | None = None
    """What the model is for. Needed for signing."""
    in_use_since: Text | None = None
    """When the model was first put to use. A published bias audit states this."""
    model: File | None = None
    """The model's file, or a folder that holds it. `code.py:predict` also names a function."""
    function: Annotated[Text, AfterValidator(_function)] | None = None
    """For a model that is Python code: `module:name` in its folder, or the name in its file."""
    returns: Literal["answers", "probabilities", "logits"] = "answers"
    """What a function gives for each row. A torch module gives logits, or else probabilities."""
    prediction: Text | None = None
    """The column of recorded outputs, in place of `model`."""
    data: File
    """The test table: CSV, Excel, JSON Lines or Parquet."""
    join: Join | None = None
    """A second table with further columns, such as protected attributes or late labels."""
    data_description: Text | None = None
    """Where the test data comes from, and why it was chosen."""
    text: Texts = Field(default_factory=list, max_length=2)
    """If the model reads a text or a pair of texts, their columns."""
    image: Text | None = None
    """If it reads an image, the column of PNG or JPEG files."""
    image_folder: File | None = None
    """The folder that those are in. The data's if left out."""
    preprocess: Preprocess = Preprocess()
    """What is done to an input before a torch module gets it."""
    prompt: Text | None = None
    """For a language model, the column of prompts. A prompt may be a conversation, as JSON."""
    system: Text | None = None
    """The system prompt."""
    decoding: Decoding = Decoding()
    """How the model picks the tokens of a reply."""
    match: Match | None = None
    """How the answer is read from a reply, and held against the reference in `label`."""
    choices: Texts = Field(default_factory=list, max_length=26)
    """For `match: choice`, the columns that hold the options."""
    finish_reason: Text | None = None
    """For recorded replies, the column that says why each ended, such as `stop` or `length`."""
    judge: Judge | None = None
    """An automatic judge of replies."""
    judges: dict[Text, Judge] = Field(default_factory=dict)
    """In place of that, the judge and the prompts of each requirement, by its id or its spec."""
    label: Text | None = None
    """The column of true outcomes."""
    favorable: Texts = Field(default_factory=list)
    """The outcome, or outcomes, that benefit the person. Never guessed."""
    positive: Texts = Field(default_factory=list)
    """The class to detect, which precision, recall, sensitivity, AUC and calibration are about."""
    protected: Annotated[
        list[Protected],
        BeforeValidator(_attributes, json_schema_input_type=str | list[str | Protected]),
    ] = Field(default_factory=list)
    """The protected attributes."""
    missing_codes: dict[Text, Annotated[Texts, Field(min_length=1)]] = Field(default_factory=dict)
    """For a protected attribute, the values that say that a row's group is not recorded."""
    task: Task | None = None
    """Needed only where it cannot be told."""
    decision_threshold: NumberOrPercent | None = None
    """From this probability or score on, a decision is `favorable`, or without that `positive`."""
    favorable_scores: Literal["high", "low"] | None = None
    """`low` if a score is a risk. A decision is then favorable below the threshold."""
    positive_scores: Literal["high", "low"] | None = None
    """In its place where no outcome is favorable: `low` if low scores mean `positive`."""
    unit: Text | None = None
    """Rows with one value in this column are not independent, so together they count once."""
    time: Text | None = None
    """The column that says when each row was observed. Blocks of its periods then count once."""
    weight: Annotated[
        Literal[False] | Text | None,
        Field(union_mode="left_to_right"),
        BeforeValidator(_none_as_false),
    ] = None
    """The column of sampling weights. False if a column that looks like them is something else."""
    max_weight: Number | None = Field(default=None, gt=0, le=1e30)
    """The largest weight that the sampling could have given a row. Else the largest in the data."""
    train_data: File | None = None
    """The table that the model was trained on, for overlap, privacy and retraining."""
    previous_model: File | None = None
    """The version that this model replaces."""
    deployment_data: File | None = None
    """A table of the model's inputs from real use. It needs no true outcomes."""
    deployment_mix: dict[Text, dict[Text, Share]] = Field(default_factory=dict, max_length=1)
    """In its place: for one protected attribute, each group's share in real use."""
    test_cases: File | None = None
    """A table of inputs, each with the prediction to `expect` or the case it is the `same_as`."""
    documents: dict[Id, File] = Field(default_factory=dict)
    """Files that the vendor supplies, by the names that a scheme asks for."""
    checklist: File | None = None
    """An evaluator's answers about those documents, on the form of `certify checklist`."""
    prohibited: Texts = Field(default_factory=list)
    """Columns or attributes that must have no influence."""
    directions: Directions = Field(default_factory=dict)
    """`up` where more of an input must never hurt, and `down` where it must never help."""
    feature_groups: FeatureGroups = Field(default_factory=dict)
    """Inputs that come from one source, and so become unavailable together."""
    slices: Slices = Field(default_factory=dict)
    """Kinds of row on which the model must do well, each given by conditions on columns."""
    hazards: Hazards = Field(default_factory=dict)
    """Outcomes that do harm."""
    rules: Rules = Field(default_factory=dict)
    """What the model must predict for certain inputs."""
    terms: Terms = Field(default_factory=dict)
    """For texts and prompts: for each attribute, lists of words that stand for its groups."""
    reasoning: Reasoning | None = None
    """Which reasons for a prediction are wrong. A scheme's own rule adds to this."""
    features: Texts = Field(default_factory=list)
    """The model's input columns in order, if it was fitted without column names."""
    classes: Texts = Field(default_factory=list)
    """The outcomes in the model's order, for a format that does not name them."""
    categories: dict[Text, Annotated[Texts, Field(min_length=1)]] = Field(default_factory=dict)
    """For a booster whose file does not tell: a column's values in the order of their codes."""
    zero_is_missing: bool | None = None
    """Whether an XGBoost model was trained on a sparse matrix, where zeros are missing values."""
    missing_value: Number | None = None
    """The number that XGBoost was told is `missing`, which its file does not keep."""
    early_stopping: bool | None = None
    """Whether an XGBoost file is used up to its best round, as is the default, or with all."""
    offset: Annotated[
        Literal[False] | Texts | None,
        Field(union_mode="left_to_right"),
        BeforeValidator(_none_as_false),
    ] = None
    """The column that a booster adds to its raw score, or one for each class. False for none."""
    exposure: Text | None = None
    """The column whose logarithm a booster adds to its raw score, such as the years insured."""
    sensitive_features: Texts = Field(default_factory=list)
    """The columns that Fairlearn's ThresholdOptimizer was given under this name, in order."""
    endpoint: Endpoint | None = None
    """How to call a `model` that is a URL."""
    read: Reading = Reading()
    """How to read the tables."""
    assumptions: Reasons = Field(default_factory=dict)
    """What the vendor answers for, each with a reason. Each lifts one guard, and is signed."""

    @model_validator(mode="before")
    @classmethod
    def _function_in_model(cls, data: Any) -> Any:
        model = data.get("model") if isinstance(data, dict) else None
        file, function = split_function(model) if isinstance(model, str) else (model, None)
        if function is None:
            return data
        if data.get("function") not in (None, function):
            reject("model names a function already. Remove one of the two.", "function")
        return {**data, "model": file, "function": function}

    @model_validator(mode="after")
    def _describes_a_model(self) -> Self:
        for key in _FOR_A_MODEL:
            if self.prediction and getattr(self, key) not in (None, {}, []):
                reject(f"{key} applies to a model, not to recorded outputs. Remove it.", key)
        if len(self.classes) == 1:
            reject('classes needs every outcome, as in "classes: [no, yes]".', "classes")
        lists: dict[tuple[str, ...], list[str]] = {("classes",): self.classes}
        lists |= {("categories", name): values for name, values in self.categories.items()}
        for keys, values in lists.items():
            if len(set(values)) < len(values):
                reject(f"{keys[-1]} lists a value twice. Remove one.", *keys)
        return self

    @model_validator(mode="after")
    def _suits_its_task(self) -> Self:
        is_generation = self.task == GENERATION
        for key in _NOT_FOR_GENERATION if is_generation else _FOR_GENERATION:
            if getattr(self, key) != Target.model_fields[key].get_default(
                call_default_factory=True
            ):
                if is_generation:
                    reject(f"{key} does not apply to a language model. Remove it.", key)
                reject(f'{key} is for a language model. Add "task: generation".', key)
        if is_generation and self.model and not self.prompt:
            reject('A language model needs its prompts. Add "prompt: COLUMN".', "task")
        if self.finish_reason and not self.prediction:
            reject("finish_reason is for recorded replies. Remove it.", "finish_reason")
        if self.judge and self.judges:
            reject("Give judge for all requirements, or judges for each. Remove one.", "judges")
        if is_generation and self.label and not self.match:
            reject('Add "match: exact", or contains, number or choice, for the label.', "label")
        if (self.match == "choice") != (len(self.choices) > 1):
            reject('"match: choice" goes with "choices: [a, b]", the options\' columns.', "match")
        return self

    @model_validator(mode="after")
    def _suits_its_modality(self) -> Self:
        rule = self.reasoning
        if (self.text or self.image) and (
            self.prediction or self.features or (self.text and self.image)
        ):
            key = "text" if self.text else "image"
            reject(f"{key} goes with neither prediction, features nor the other modality.", key)
        if self.image and is_url(self.model):
            reject("Images cannot be sent to an endpoint. Supply the model's file.", "image")
        for keys, medium in _FOR_ONE_MODALITY.items():
            holder: Any = rule if keys[0] == "reasoning" else self
            suits = medium == self.medium or (keys, self.medium) == (("terms",), "prompt")
            if holder and getattr(holder, keys[-1]) and not suits:
                reject(
                    f"{keys[-1]} is for a model whose input is {MODALITY_WORDS[medium]}. "
                    "Remove it.",
                    *keys,
                )
        if rule and rule.highlights and len(rule.highlights) != len(self.text):
            reject("highlights needs one column for each text.", "reasoning", "highlights")
        others = [self.label, *(rule.mark_columns if rule else ())]
        for column in self.media_columns:
            if [*self.media_columns, *others].count(column) > 1:
                reject(f"The column {quoted(column)} has two meanings. Remove one.", self.medium)
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model and self.prediction:
            reject("Give either model or prediction, not both. Remove one.", "prediction")
        if not self.model and not self.prediction:
            reject('Add "model: FILE", or "prediction: COLUMN" for recorded outputs.')
        if self.label and self.label == self.prediction:
            reject(
                f"label and prediction are both {quoted(self.label)}, so no prediction could be "
                "wrong. Name the column of true outcomes as label, or remove it.",
                "label",
            )
        if self.decision_threshold is not None and not self.thresholded:
            reject(
                'decision_threshold needs "favorable: ..." or "positive: ...". Add one.',
                "decision_threshold",
            )
        if self.model and not 0 <= (self.decision_threshold or 0) <= 1:
            reject(
                "For a model, decision_threshold is a probability. Give one from 0 to 1.",
                "decision_threshold",
            )
        if self.features and self.prediction:
            reject("features applies to a model, not to recorded outputs. Remove it.", "features")
        if self.deployment_data and self.deployment_mix:
            reject("Give deployment_data or deployment_mix, not both.", "deployment_mix")
        for name, shares in self.deployment_mix.items():
            if name not in (item.attribute for item in self.protected):
                reject(f"{quoted(name)} is not under protected. Add it there.", "deployment_mix")
            if abs((total := sum(shares.values())) - 1) > 0.005:
                reject(f"The shares add up to {total:g}, but must to 1.", "deployment_mix", name)
        reject_repeats((item.attribute for item in self.protected), "attribute", "protected")
        reject_repeats(self.features, "column", "features")
        columns = [column for item in self.protected for column in item.columns]
        for column in columns:
            if columns.count(column) > 1 or column in (self.label, self.prediction):
                reject(f"The column {quoted(column)} has two meanings. Remove one.", "protected")
        return self

    @model_validator(mode="after")
    def _weighs_by_its_own_column(self) -> Self:
        if self.max_weight is not None and not self.weight:
            reject('max_weight needs "weight: COLUMN". Add it, or remove this.', "max_weight")
        others = [self.label, self.prediction, self.unit, *self.media_columns]
        others += [column for item in self.protected for column in item.columns]
        if self.weight and self.weight in others:
            reject(f"The column {quoted(self.weight)} has two meanings. Remove one.", "weight")
        return self

    @model_validator(mode="after")
    def _time_has_its_own_column(self) -> Self:
        others = [self.label, self.prediction, self.weight, *self.media_columns]
        if self.time and self.time in others:
            reject(f"The column {quoted(self.time)} has two meanings. Remove one.", "time")
        if self.time and self.time == self.unit:
            reject("With time, the rows of one period count together already. Remove unit.", "unit")
        return self

    @model_validator(mode="after")
    def _one_side_of_the_threshold(self) -> Self:
        if self.positive_scores and (self.favorable or not self.positive):
            reject(
                "positive_scores is for a target with positive and no favorable. Use "
                "favorable_scores.",
                "positive_scores",
            )
        if self.favorable_scores and self.positive and not self.favorable:
            reject(
                "No outcome is favorable. Use positive_scores to say which scores mean positive.",
                "favorable_scores",
            )
        return self

    @model_validator(mode="after")
    def _codes_have_attributes(self) -> Self:
        single = [item for item in self.protected if not item.one_hot]
        for name in self.missing_codes:
            if not any(name in (item.attribute, item.column) for item in single):
                reject(
                    f"{quoted(name)} is no protected attribute in a column of its own. For another "
                    "column, use replace under read.",
                    *("missing_codes", name),
                )
        return self

    @property
    def medium(self) -> ModalityName:
        if self.task == GENERATION:
            return "prompt"
        return "text" if self.text else "image" if self.image else "table"

    @property
    def non_inputs(self) -> list[str]:
        """The columns that a model gets only if it, or `features`, names them."""
        return [name for name in (self.label, self.unit, self.weight) if name]

    @property
    def named_outcomes(self) -> list[str]:
        """The classes that the target names, as favorable or as positive."""
        return [*self.favorable, *self.positive]

    @property
    def threshold_key(self) -> Literal["favorable", "positive"]:
        """The key that names the outcomes which a threshold or a recorded score is about."""
        return "positive" if self.positive and not self.favorable else "favorable"

    @property
    def thresholded(self) -> list[str]:
        """Those outcomes."""
        return self.favorable or self.positive

    @property
    def score_side(self) -> Literal["high", "low"] | None:
        """Which recorded scores lead to them, if the target says so."""
        return self.favorable_scores or self.positive_scores

    @property
    def media_columns(self) -> list[str]:
        if self.task == GENERATION:
            return [*filter(None, [self.prompt]), *self.choices]
        return [self.image] if self.image else self.text

    @property
    def local_judges(self) -> dict[str, Judge]:
        """The judges that are a file or a folder, by key, such as `judges.refusals`."""
        each = {"judge": self.judge} | {f"judges.{key}": own for key, own in self.judges.items()}
        return {
            key: own for key, own in each.items() if own and own.model and not is_url(own.model)
        }

    @property
    def further_files(self) -> dict[str, str]:
        """The files besides model, data and training data, by key, such as `documents.card`."""
        named = {key: getattr(self, key) for key in FURTHER_FILES if getattr(self, key)}
        named |= {BOXES: self.reasoning.boxes} if self.reasoning and self.reasoning.boxes else {}
        named |= {JOIN: self.join.data} if self.join else {}
        named |= {key: split_function(own.model or "")[0] for key, own in self.local_judges.items()}
        return named | {DOCUMENT + name: file for name, file in self.documents.items()}


def system_digest(target: Target) -> str | None:
    return digest_bytes(target.system.encode()) if target.system else None

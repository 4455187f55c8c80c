"""A Hugging Face model for a text or a pair of texts, with its own tokenizer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from certify.inputs.media.words import Tokenized, as_texts, words_of
from certify.inputs.models import MAX_GARBLED_SHARE
from certify.inputs.neural.base import NeuralModel
from certify.inputs.neural.network import TOKENS, Network, in_order
from certify.notices import Notice
from certify.stats.arrays import Floats, Ints, Mask

_NO_LIMIT = 10**6


class TextNetwork(NeuralModel):
    """A row is encoded as one array: its token ids, and below them the tokenizer's other fields."""

    def __init__(self, network: Network, tokenizer: Any) -> None:
        super().__init__(network, gives_logits=True)
        self.signature = self.signature._replace(inspects_values=True)
        self.tokenizer = tokenizer
        others = [name for name in tokenizer("a") if name != "input_ids"]
        self._fields = ["input_ids", *others]
        config: Any = network.module.config
        if config.get_text_config().pad_token_id is None:  # It is asked for, though none is used.
            config.get_text_config().pad_token_id = -1
        self._longest = tokenizer.model_max_length
        if self._longest > _NO_LIMIT:
            self._longest = getattr(config, "max_position_embeddings", None)

    def encode(self, rows: Sequence[Sequence[str]], **options: Any) -> Any:
        columns = map(list, zip(*rows, strict=True))
        limit = {"truncation": True, "max_length": self._longest} if self._longest else {}
        return self.tokenizer(*columns, **(limit | options))

    def stacked(self, encoded: Any, row: int) -> Ints:
        return np.array([encoded[name][row] for name in self._fields], dtype=np.int64)

    def run(self, rows: Sequence[Ints], *, hidden: bool = False) -> Floats:
        """The logits, or else the mean of the last layer's states."""

        def call(stack: torch.Tensor) -> torch.Tensor:
            fields = dict(zip(self._fields, stack.unbind(1), strict=True))
            result = self.network.module(**fields, output_hidden_states=hidden)
            found: torch.Tensor = result.hidden_states[-1].mean(dim=1) if hidden else result.logits
            return found

        def outputs(stack: np.ndarray) -> Floats:
            return self.network.outputs(stack, TOKENS // max(1, stack.shape[2]), call)

        return in_order(rows, outputs)

    def _raw(self, frame: pd.DataFrame) -> Floats:
        encoded = self.encode(list(map(as_texts, frame.to_numpy().tolist())))
        return self.run([self.stacked(encoded, row) for row in range(len(frame))])

    def tokenized(self, texts: Sequence[str]) -> Tokenized:
        return _Tokens(self, texts)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        notes = super().inspect(frame)
        rows = list(map(as_texts, frame.to_numpy().tolist()))
        whole = (
            self.encode(rows[at : at + 256], truncation=False, max_length=None, verbose=False)
            for at in range(0, len(rows), 256)
        )
        lengths = (len(ids) for part in whole for ids in part["input_ids"])
        if self._longest and (cut := sum(length > self._longest for length in lengths)):
            code = "many-texts-cut" if cut > MAX_GARBLED_SHARE * len(rows) else "few-texts-cut"
            notes.append(Notice(code, rows=len(rows), cut=cut, tokens=self._longest))
        return notes


class _Tokens(Tokenized):
    """A token is left out by putting the mask token in its place, or else the unknown one."""

    def __init__(self, model: TextNetwork, texts: Sequence[str]) -> None:
        encoded, tokenizer = model.encode([texts], return_offsets_mapping=True), model.tokenizer
        self._model, self._row = model, model.stacked(encoded, 0)
        choices = (tokenizer.mask_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id, 0)
        self._blank = next(token for token in choices if token is not None)
        self.words = words_of(texts)
        word_at = {
            (w.part, at): n for n, w in enumerate(self.words) for at in range(w.start, w.end)
        }
        owners = [
            next((word_at[part, at] for at in range(*span) if (part, at) in word_at), -1)
            for part, span in zip(
                encoded.sequence_ids(0), encoded["offset_mapping"][0], strict=True
            )
        ]
        self._places = np.flatnonzero(np.array(owners) >= 0)
        self.owners = np.array(owners, dtype=np.int64)[self._places]

    def _variants(self, kept: Mask) -> list[Ints]:
        rows = np.repeat(self._row[None], len(kept), axis=0)
        rows[:, 0, self._places] = np.where(kept, self._row[0, self._places], self._blank)
        return list(rows)

    def outputs(self, kept: Mask) -> Floats:
        return self._model.network.readable(torch.from_numpy(self._model.run(self._variants(kept))))

    def embeddings(self, kept: Mask) -> Floats:
        return self._model.run(self._variants(kept), hidden=True)

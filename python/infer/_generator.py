import operator
import os
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, Unpack, overload

from . import _native
from ._devices import Device
from ._errors import InputError
from ._folder import advised_sampling, settings_folder
from ._options import Keywords, StrPath, native_options, settled

if TYPE_CHECKING:
    from ._text import Text

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]]
Step: TypeAlias = list[int | None]  # A token for each prompt, or None for one that has ended.

_MOST = 2**62  # Fits the engine's integers, with room to add to it.


class Sampling(TypedDict, total=False):
    max_new_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    stop: Iterable[int] | None


class Generator:
    """A language model's folder, as optimum or onnxruntime-genai's builder writes it. The keywords are `Engine`'s.

    `generate` and `tokens` take these keywords:
        max_new_tokens: The default is to go on until a stop token or the end of the context.
        temperature: 0 always takes the likeliest token. The default is the folder's, or else 0, or 1 with the next two.
        top_k: Draws from this many of the likeliest tokens; 0 for all.
        top_p: Draws from the likeliest tokens that make up this share of the probability.
        seed: Makes the draws repeatable.
        stop: The tokens that end a text. The default is the folder's.

    A generator works on one call at a time: starting the next ends the one before. What the two prompts begin with
    is not read again, so the next turn of a conversation costs only its new tokens.
    """

    device: Device

    def __init__(self, folder: StrPath, **keywords: Unpack[Keywords]) -> None:
        self._folder, self._keywords = Path(folder).absolute(), settled(keywords)
        native = _native.Generator(os.fsencode(folder), native_options(self._keywords))
        self._native: _native.Generator | None = native
        self._stop = native.stop_tokens()
        self._continues_prompt = not native.is_encoder_decoder()
        self._advised = advised_sampling(settings_folder(self._folder))
        self._lock = threading.Lock()
        self._calls = 0
        self.device = Device(*native.device())

    @overload
    def generate(self, prompt: Prompt, **sampling: Unpack[Sampling]) -> Iterator[str]: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompt: Sequence[Prompt], **sampling: Unpack[Sampling]) -> Iterator[list[str]]: ...
    def generate(self, prompt: Any, **sampling: Unpack[Sampling]) -> Iterator[Any]:
        """Yields pieces of the new text, each of whole characters.

        A string is taken as it is, and a list of {"role", "content"} goes through the chat template. A list of such
        prompts runs as a batch, and yields lists with a piece, perhaps empty, for each.
        """
        if not isinstance(prompt, Sequence) or isinstance(prompt, bytes) or not (prompt or prompt == ""):
            raise InputError("a prompt is a string or a list of messages, and a batch is a list of prompts")
        if isinstance(prompt, str) or isinstance(prompt[0], Mapping):
            return (piece for _, [piece] in self._write([prompt], sampling) if piece)
        return (pieces for _, pieces in self._write(prompt, sampling) if any(pieces))

    @overload
    def tokens(self, ids: Iterable[int], **sampling: Unpack[Sampling]) -> Iterator[int]: ...
    @overload
    def tokens(self, ids: Iterable[Iterable[int]], **sampling: Unpack[Sampling]) -> Iterator[Step]: ...
    def tokens(self, ids: Any, **sampling: Unpack[Sampling]) -> Iterator[Any]:
        """Yields the new ids, a final stop token included. It needs no tokenizer.

        A list of prompts, of any lengths, runs as a batch, and yields lists with an id for each, or None after its end.
        """
        entries = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        if entries and isinstance(entries[0], Iterable):
            return self._steps([_ids("a prompt", entry) for entry in entries], sampling)
        return (token for [token] in self._steps([_ids("a prompt", entries)], sampling))

    def close(self) -> None:
        """Frees the device's memory."""
        self._native = None

    @cached_property
    def _text(self) -> "Text":
        from ._text import Text  # Its libraries take a while to import.

        return Text(settings_folder(self._folder))

    def _write(self, prompts: Sequence[Prompt], sampling: Sampling) -> Iterator[tuple[Step, list[str]]]:
        """Each step's tokens with their text, and lastly no tokens with the text that was held back."""
        from ._text import Pieces

        ids = [self._text.encode(prompt) for prompt in prompts]
        # Some tokenizers drop a space at the start, which suits an answer but not the next word of a sentence.
        writers = [
            Pieces(self._text, context if isinstance(prompt, str) and self._continues_prompt else [])
            for prompt, context in zip(prompts, ids, strict=True)
        ]
        stop = self._stop_tokens(sampling)
        silent = {None, *stop}
        for step in self._steps(ids, sampling | {"stop": stop}):
            pairs = zip(writers, step, strict=True)
            yield step, ["" if token is None or token in silent else writer.add(token) for writer, token in pairs]
        yield [], [writer.rest() for writer in writers]

    def _steps(self, prompts: list[list[int]], sampling: Sampling) -> Iterator[Step]:
        with self._lock:
            self._calls = call = self._calls + 1
            self._start(prompts, sampling)
        while True:
            with self._lock:
                if call != self._calls:
                    raise InputError("a later call has taken over the generator, which works on one at a time")
                step = self._opened().next()
            if step is None:
                return
            yield [None if token < 0 else token for token in step]

    def _start(self, prompts: list[list[int]], sampling: Sampling) -> None:
        if unknown := sorted(sampling.keys() - Sampling.__optional_keys__):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        given: dict[str, Any] = {name: value for name, value in sampling.items() if value is not None}
        plain = {"temperature": float("top_k" in given or "top_p" in given), "top_k": 0, "top_p": 1.0}
        chosen: dict[str, Any] = plain | self._advised | {"seed": secrets.randbits(64)} | given
        limit = given.get("max_new_tokens")
        if limit is not None and operator.index(limit) < 0:
            raise InputError(f"max_new_tokens cannot be negative, as {limit} is")

        native = self._opened()
        top_k, seed = min(operator.index(chosen["top_k"]), _MOST), operator.index(chosen["seed"]) % 2**64
        native.set_sampling(float(chosen["temperature"]), top_k, float(chosen["top_p"]), seed)
        native.set_stop(self._stop_tokens(sampling))
        native.start(prompts, -1 if limit is None else min(operator.index(limit), _MOST))

    def _stop_tokens(self, sampling: Sampling) -> list[int]:
        stop = sampling.get("stop")
        return self._stop if stop is None else _ids("stop", stop)

    def _opened(self) -> _native.Generator:
        native = self._native
        if native is None:
            raise InputError("the generator has been closed")
        return native

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Path, Keywords]:
        return self._folder, self._keywords

    def __setstate__(self, state: tuple[Path, Keywords]) -> None:
        Generator.__init__(self, state[0], **state[1])


def _ids(subject: str, values: Iterable[int]) -> list[int]:
    try:
        ids = [operator.index(value) for value in values]
    except TypeError as error:
        raise InputError(f"{subject} is a list of tokens' ids: {error}") from None
    if any(abs(token) > _MOST for token in ids):
        raise InputError(f"{subject} holds {max(ids, key=abs)}, which is no token's id")
    return ids

"""Text to tokens and back, by the tokenizer and the chat template in a language model's folder."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox
import tokenizers

from ._errors import InputError, ModelError
from ._folder import read_json

# What a decoder gives for the bytes of a character that is not whole.
_BROKEN = "\N{REPLACEMENT CHARACTER}"


class Text:
    def __init__(self, folder: Path) -> None:
        file = folder / "tokenizer.json"
        if not file.is_file():
            raise InputError(f"{folder} has no tokenizer.json, which text needs. Copy it from the model's repository.")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(file.read_text("utf-8-sig"))
        except Exception as error:  # The library raises nothing narrower.
            raise ModelError(f"{file} is not a tokenizer: {error}") from None
        # Settings left from training would cut a long prompt short in silence.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._folder = folder
        self._settings = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")

    def encode(self, prompt: str | Sequence[Mapping[str, Any]]) -> list[int]:
        is_raw = isinstance(prompt, str)
        text = prompt if isinstance(prompt, str) else self._render(prompt)
        try:
            text.encode()
        except UnicodeError as error:
            raise InputError(f"the prompt is not UTF-8: {error}") from None
        # A template writes its own special tokens.
        return list(self._tokenizer.encode(text, add_special_tokens=is_raw).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    @cached_property
    def chat_template(self) -> str | None:
        file = self._folder / "chat_template.jinja"
        template = file.read_text("utf-8-sig") if file.is_file() else self._settings.get("chat_template")
        if isinstance(template, list):
            return {entry["name"]: entry["template"] for entry in template}.get("default")
        return template

    @cached_property
    def _compiled_template(self) -> jinja2.Template:
        if self.chat_template is None:
            raise InputError(f"{self._folder} has no chat template, so the prompt must be a string")
        return _sandbox().from_string(self.chat_template)

    def _render(self, messages: Sequence[Mapping[str, Any]]) -> str:
        if not all(isinstance(message, Mapping) and "role" in message and "content" in message for message in messages):
            raise InputError('each message is a dict with a "role" and a "content"')
        special_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in self._settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        try:
            return self._compiled_template.render(
                special_tokens, messages=messages, add_generation_prompt=True, tools=None, documents=None
            )
        except InputError:
            raise
        except Exception as error:  # A template is a program, and can fail in any way.
            raise ModelError(f"the chat template in {self._folder} failed: {error}") from error


class Pieces:
    """Turns tokens into text as they come. A token may hold part of a character, and its text may depend on the
    token before it, so this decodes a window that reaches back to the last piece given."""

    def __init__(self, text: Text, context: Sequence[int]) -> None:
        self._decode = text.decode
        self._restart(list(context))

    def add(self, token: int) -> str:
        self._window.append(token)
        text = self._decode(self._window)
        if len(text) <= self._characters_given or text.endswith(_BROKEN):
            return ""
        piece = text[self._characters_given :]
        self._restart(self._window[self._tokens_given :])
        return piece

    def rest(self) -> str:
        """What was held back, less a character that will now never be whole."""
        return self._decode(self._window)[self._characters_given :].rstrip(_BROKEN)

    def _restart(self, given: list[int]) -> None:
        self._window, self._tokens_given, self._characters_given = given, len(given), len(self._decode(given))


class _GenerationTag(jinja2.ext.Extension):
    """{% generation %} marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the chat template refuses these messages: {message}")


def _sandbox() -> jinja2.Environment:
    """With the settings and the functions that transformers gives templates."""
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return environment

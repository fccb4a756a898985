"""`infer generate`, which the native command hands to the program infer-generate."""

import argparse
import contextlib
import json
import signal
import sys
import time
from collections.abc import Iterator

from ._errors import DeviceError, Error, InputError, ModelError
from ._generator import Generator, Prompt, Sampling

_STATUSES: dict[type[Error], int] = {InputError: 2, ModelError: 3, DeviceError: 4}

_EXAMPLES = """Examples:
  infer generate smollm2/ "Why is the sky blue?"
  infer generate smollm2/ --system "Answer briefly." --precision f16
  infer generate smollm2/ "Once upon a time" --raw --temperature 0.8 --seed 1 --max-new-tokens 50"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "infer generate",
        description="Stream a language model's text",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="As optimum or onnxruntime-genai's builder writes it")
    add("prompt", metavar="PROMPT", nargs="?", help="Without one, each line of input is a turn of a conversation")
    add("--raw", action="store_true", help="Continue the prompt as it is, without the chat template")
    add("--system", metavar="TEXT", help="The system's message, for the chat template")
    add("--max-new-tokens", metavar="N", type=int, help="Default: until a stop token or the end of the context")
    add("--temperature", metavar="X", type=float, help="0 is greedy; default: the folder's, or else 0")
    add("--top-k", metavar="N", type=int, help="Draw from this many of the likeliest tokens")
    add("--top-p", metavar="X", type=float, help="Draw from the likeliest tokens that make up this probability")
    add("--seed", metavar="N", type=int, help="Make the draws repeatable")
    add("--json", action="store_true", help="Print a line of JSON for each answer")
    add("--precision", metavar="f32|tf32|f16", help="Default f32 [or $INFER_PRECISION]")
    add("--device", metavar="DEVICE", help="An index, gpu, cpu or part of a name [or $INFER_DEVICE]")
    add("--keep-float", metavar="PATTERN", action="append", default=[], help="Keep the nodes that match in f32")
    add("--portable", action="store_true", help="Use only the kernels that are standard OpenCL")
    add("--cache-dir", metavar="FOLDER", help="Where built kernels are kept [or $INFER_CACHE_DIR]")
    add("--no-cache", dest="cache_dir", action="store_const", const="", help="Keep none")
    return parser


class _Conversation:
    def __init__(self, generator: Generator, options: argparse.Namespace) -> None:
        self._generator = generator
        self._as_json = options.json
        self._is_chat = not options.raw and generator._text.chat_template is not None
        if options.system is not None and not self._is_chat:
            reason = "--raw leaves out" if options.raw else f"{options.folder} lacks"
            raise InputError(f"--system needs the chat template, which {reason}")
        self._messages = [] if options.system is None else [{"role": "system", "content": options.system}]
        self._sampling = Sampling(
            max_new_tokens=options.max_new_tokens,
            temperature=options.temperature,
            top_k=options.top_k,
            top_p=options.top_p,
            seed=options.seed,
        )

    def answer(self, words: str) -> None:
        """KeyboardInterrupt ends the answer, which stays in the history. Without a template there is no history."""
        messages = [*self._messages, {"role": "user", "content": words}]
        prompt: Prompt = messages if self._is_chat else words
        text = ""
        tokens: list[int | None] = []
        times = [time.perf_counter()]
        with contextlib.suppress(KeyboardInterrupt):
            for step, [piece] in self._generator._write([prompt], self._sampling):
                tokens += step
                times += [time.perf_counter() for _ in step]
                text += piece
                if not self._as_json:
                    print(piece, end="", flush=True)
        self._messages = [*messages, {"role": "assistant", "content": text}]
        if not self._as_json:
            print(flush=True)
            return
        report = {
            "device": self._generator.device.name,
            "text": text,
            "tokens": tokens,
            "prompt_tokens": len(self._generator._text.encode(prompt)),
            "first_token_ms": (times[1] - times[0]) * 1000 if len(times) > 1 else None,
            "tokens_per_s": (len(times) - 2) / (times[-1] - times[1]) if len(times) > 2 else None,
        }
        print(json.dumps(report), flush=True)


def _turns() -> Iterator[str]:
    """The lines of input that are not blank. At a terminal they can be edited."""
    is_typed = sys.stdin.isatty() and sys.stdout.isatty()
    if is_typed:
        import readline  # noqa: F401
    with contextlib.suppress(EOFError):
        while True:
            if line := input("> " if is_typed else "").strip().removeprefix("\ufeff"):
                yield line


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C raises KeyboardInterrupt, rather than ending the program."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _run(options: argparse.Namespace) -> None:
    generator = Generator(
        options.folder,
        precision=options.precision,
        device=options.device,
        keep_float=options.keep_float,
        portable=options.portable,
        cache_dir=options.cache_dir,
    )
    print(f"device: {generator.device.name}", file=sys.stderr)
    conversation = _Conversation(generator, options)
    if options.prompt is not None:
        conversation.answer(options.prompt)
        return
    for words in _turns():
        with _interruptible() if sys.stdin.isatty() else contextlib.nullcontext():
            conversation.answer(words)


def main() -> int:
    # As in the native command, these end the program at once, even in the middle of a build.
    for number in signal.SIGINT, signal.SIGPIPE:
        signal.signal(number, signal.SIG_DFL)
    try:
        _run(_parser().parse_intermixed_args())
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return _STATUSES[type(error)]
    return 0

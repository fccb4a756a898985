"""Text from small language models with seeded weights, as optimum exports them, beside transformers."""

import copy
import io
import json
import os
import pickle
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tokenizers

import infer
from infer._generate_command import main
from infer._text import Pieces, Text

TEMPLATE = """{% for message in messages %}
{% if message.role == 'tool' %}{{ raise_exception('no tools') }}{% endif %}
{{ bos_token + message.role }}: {% generation %}{{ message.content | tojson }}{% endgeneration %}
{% endfor %}
{% if add_generation_prompt %}assistant: {% endif %}"""
CHAT = [{"role": "system", "content": "Be {{ brief }}."}, {"role": "user", "content": 'Say "żółć".'}]
CONTEXT = 192
GREEDY = {"temperature": 0, "max_new_tokens": 12}


def byte_tokenizer():
    """A token for each byte, so that most characters span several."""
    names = ["<pad>", "<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({name: token for token, name in enumerate(names)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(names[:3])
    return tokenizer


class Exported:
    def __init__(self, family, folder):
        import torch
        import transformers as hf
        from optimum.exporters.onnx import onnx_export_from_model

        common = {"vocab_size": 259, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
        torch.manual_seed(0)
        if family == "t5":
            sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "initializer_factor": 3.0}
            config = hf.T5Config(decoder_start_token_id=0, tie_word_embeddings=False, **sizes, **common)
            self.model = hf.T5ForConditionalGeneration(config)
        elif family == "gpt2":
            sizes = {"n_positions": CONTEXT, "n_embd": 16, "n_layer": 1, "n_head": 2}
            self.model = hf.GPT2LMHeadModel(hf.GPT2Config(initializer_range=0.5, **sizes, **common))
        else:
            sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
            sizes |= {"num_key_value_heads": 2, "max_position_embeddings": CONTEXT}
            self.model = hf.LlamaForCausalLM(hf.LlamaConfig(initializer_range=0.3, **sizes, **common))
        task = "text2text-generation-with-past" if family == "t5" else "text-generation-with-past"
        onnx_export_from_model(copy.deepcopy(self.model.eval()), folder, task=task, do_validation=False)
        self.tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=byte_tokenizer(), bos_token="<s>")
        self.tokenizer.chat_template = TEMPLATE if family == "llama" else None
        self.tokenizer.save_pretrained(folder)
        self.folder, self.generator = folder, infer.Generator(folder)

    def ids(self, prompt):
        if isinstance(prompt, str):
            return self.tokenizer.encode(prompt)
        return self.tokenizer.apply_chat_template(prompt, add_generation_prompt=True)

    def tokens(self, prompt):
        import torch

        ids = torch.tensor([self.ids(prompt)])
        new = self.model.generate(ids, do_sample=False, max_new_tokens=GREEDY["max_new_tokens"])[0].tolist()
        return new[1 if self.model.config.is_encoder_decoder else ids.shape[1] :]

    def text(self, prompt):
        return self.tokenizer.decode(self.tokens(prompt), skip_special_tokens=True).rstrip("\ufffd")


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return Exported("llama", tmp_path_factory.mktemp("llama"))


def command(*arguments, status=0, program=None, **keywords):
    line = [program or os.environ["INFER"], *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=300, check=False, **keywords)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("family", ["llama", "gpt2", "t5"])
def test_greedy_as_transformers(family, request, folder):
    exported = request.getfixturevalue("llama") if family == "llama" else Exported(family, folder)
    generator, prompts = exported.generator, ["Once upon a time", "Once more", "é"]
    expected = [exported.tokens(prompt) for prompt in prompts]
    assert len(set(expected[0])) > 3
    assert [list(generator.tokens(exported.ids(prompt), **GREEDY)) for prompt in prompts] == expected

    rows = zip(*generator.tokens([exported.ids(prompt) for prompt in prompts], **GREEDY), strict=True)
    assert [[token for token in row if token is not None] for row in rows] == expected
    texts = ["".join(row) for row in zip(*generator.generate(prompts, **GREEDY), strict=True)]
    assert texts == ["".join(generator.generate(prompt, **GREEDY)) for prompt in prompts]
    assert texts == [exported.text(prompt) for prompt in prompts]


def test_turns_of_a_chat(llama):
    messages = list(CHAT)
    for _ in range(2):
        answer = "".join(llama.generator.generate(messages, **GREEDY))
        assert answer == llama.text(messages)
        messages += [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "More"}]


def test_stopping(llama):
    generator, ids, expected = llama.generator, np.array(llama.ids("Once")), llama.tokens("Once")
    assert list(generator.tokens(ids, stop=[expected[3]], **GREEDY)) == expected[: expected.index(expected[3]) + 1]
    assert list(generator.tokens(ids, max_new_tokens=0)) == []
    assert len(ids) + len(list(generator.tokens(ids, stop=()))) in (CONTEXT, CONTEXT + 1)


def test_sampling(llama):
    def draw(generator=llama.generator, **sampling):
        return list(generator.tokens(llama.ids("Once"), max_new_tokens=12, **sampling))

    greedy = llama.tokens("Once")
    assert draw() == draw(temperature=5, top_k=1) == draw(temperature=5, top_p=1e-6) == greedy
    assert draw(temperature=2, seed=1) == draw(pickle.loads(pickle.dumps(llama.generator)), temperature=2, seed=1)
    assert len({tuple(tokens) for tokens in [greedy, draw(top_k=99, seed=1), draw(top_k=99, seed=2)]}) == 3
    assert draw(temperature=50) != draw(temperature=50)


@pytest.mark.parametrize(
    ("prompt", "sampling", "message"),
    [
        ("x" * (CONTEXT + 1), {}, str(CONTEXT)),
        ("", {}, "at least one token"),
        ([], {}, "a prompt is"),
        ([{"role": "user"}], {}, '"content"'),
        ([{"role": "tool", "content": ""}], {}, "no tools"),
        ("\udcff", {}, "UTF-8"),
        ("x", {"temperature": -1}, "temperature"),
        ("x", {"top_p": 2}, "top.p"),
        ("x", {"max_new_tokens": -1}, "negative"),
        ("x", {"stop": ["."]}, "ids"),
    ],
)
def test_bad_prompts(llama, prompt, sampling, message):
    with pytest.raises(infer.InputError, match=message):
        list(llama.generator.generate(prompt, **sampling))
    assert list(llama.generator.tokens(llama.ids("Once"), **GREEDY)) == llama.tokens("Once")


def test_calls_do_not_mix(llama):
    earlier = llama.generator.tokens([5, 6], **GREEDY)
    next(earlier)
    assert list(llama.generator.tokens(llama.ids("Once"), **GREEDY)) == llama.tokens("Once")
    with pytest.raises(infer.InputError, match="later call"):
        next(earlier)


def test_templates_are_sandboxed(folder):
    byte_tokenizer().save("tokenizer.json")
    Path("tokenizer_config.json").write_text(
        json.dumps({"chat_template": "{{ messages.__class__.__mro__ }}"}), "utf-8-sig"
    )
    with pytest.raises(infer.ModelError, match="unsafe"):
        Text(folder).encode(CHAT)


def sentence_piece_tokenizer():
    """A word carries the space before it, which is dropped at the start of a text. Other characters are bytes."""
    names = ["▁a", "▁", "a", *(f"<0x{byte:02X}>" for byte in range(256))]
    model = tokenizers.models.BPE({name: token for token, name in enumerate(names)}, [("▁", "a")], byte_fallback=True)
    tokenizer, decoders = tokenizers.Tokenizer(model), tokenizers.decoders
    tokenizer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


@pytest.mark.parametrize("make", [byte_tokenizer, sentence_piece_tokenizer])
def test_pieces_are_whole_characters(make, folder):
    make().save("tokenizer.json")
    text, random = Text(folder), np.random.default_rng(0)
    for _ in range(100):
        characters = random.choice(list("aa  é語🙂\n"), 12).tolist()
        pieces, ids = Pieces(text, text.encode("a語")), text.encode("".join(characters) + "🙂")
        written = [*map(pieces.add, ids[:-1]), pieces.rest()]
        assert "".join(written) == "".join(characters)
        assert max(map(len, written)) <= 2


def test_command(llama):
    flags = ["--temperature", 0, "--max-new-tokens", GREEDY["max_new_tokens"]]
    report = json.loads(command("generate", llama.folder, *flags, "Once", "--raw", "--json").stdout)
    assert list(report) == ["device", "text", "tokens", "prompt_tokens", "first_token_ms", "tokens_per_s"]
    assert [report["text"], report["tokens"], report["prompt_tokens"]] == [llama.text("Once"), llama.tokens("Once"), 4]

    talk = command("generate", llama.folder, "--system", "Hi", "--json", *flags, input="One\r\n\nTwo\n").stdout
    first = [{"role": "system", "content": "Hi"}, {"role": "user", "content": "One"}]
    second = [*first, {"role": "assistant", "content": llama.text(first)}, {"role": "user", "content": "Two"}]
    assert [json.loads(line)["text"] for line in talk.splitlines()] == [llama.text(first), llama.text(second)]

    assert str(CONTEXT) in command("generate", llama.folder, "x" * 999, status=2).stderr
    assert "absent" in command("generate", "absent", "x", status=2).stderr


def test_ctrl_c_ends_an_answer_but_not_the_conversation(llama, monkeypatch, capsys):
    def interrupted_once(self, token, add=Pieces.add):
        monkeypatch.setattr(Pieces, "add", add)
        signal.raise_signal(signal.SIGINT)

    lines = io.StringIO("One\nTwo\n")
    lines.isatty = lambda: True
    monkeypatch.setattr(Pieces, "add", interrupted_once)
    monkeypatch.setattr("sys.stdin", lines)
    monkeypatch.setattr("sys.argv", ["infer-generate", str(llama.folder), "--max-new-tokens", "12", "--json"])
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGPIPE)}
    try:
        assert main() == 0
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    turns = [
        {"role": "user", "content": "One"},
        {"role": "assistant", "content": ""},
        {"role": "user", "content": "Two"},
    ]
    assert [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()] == ["", llama.text(turns)]


def test_command_without_the_package(folder):
    program = shutil.copy(os.environ["INFER"], folder)
    assert "pip install" in command("generate", ".", "x", program=program, env={"PATH": ""}, status=2).stderr


def test_bench(llama):
    report = json.loads(command("bench", llama.folder, "--prompt-tokens", 8, "--new-tokens", 4, "--json").stdout)
    assert report["precision"] == "f32"
    assert all(
        report[key] > 0 for key in ("first_token_ms", "tokens_per_s", "gb_per_s", "bandwidth_share", "device_bytes")
    )
    assert str(CONTEXT) in command("bench", llama.folder, "--prompt-tokens", 100, "--new-tokens", 100, status=2).stderr

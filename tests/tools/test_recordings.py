"""Sound files, pieces and state."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

STEREO = np.random.default_rng(0).integers(-(2**15), 2**15, (10, 2), np.int16)
SOUND = STEREO[:, 0] / 2**15
PIECES = ["--chunk", 4, "--carry", "total=next"]


@pytest.fixture
def summing(model):
    """Adds each piece to those before it."""
    return model("""(float[n, 4] total, float[n, 4] x) => (float[n, 4] y, float[n, 4] next) {
        next = Add(total, x)  y = Neg(next) }""")


def sums(sound):
    return np.pad(sound, (0, -len(sound) % 4)).reshape(-1, 1, 4).cumsum(0)


def test_formats(infer, model):
    Path("in").mkdir()
    for name, subtype in [("a.wav", "PCM_16"), ("b.WAV", "PCM_24"), ("c.wav", "FLOAT"), ("d.flac", "PCM_16")]:
        soundfile.write(f"in/{name}", SOUND, 8000, subtype)
    Path("in/no extension").write_bytes(Path("in/d.flac").read_bytes())
    soundfile.write("stereo.wav", STEREO, 8000)

    def echo(port):
        return model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")

    infer(echo("float[n, t]"), "in", "stereo.wav", "--rate", 8000, "-o", "all.npy")
    assert_allclose(np.load("all.npy"), [SOUND] * 5 + [STEREO.mean(1) / 2**15])
    assert_array_equal(infer.values(echo("int16[1, 2, t]"), "stereo.wav"), STEREO.T[None])
    assert "--chunk" in infer.error(echo("float[1, 4]"), "stereo.wav")


def test_bad_recordings(infer, model):
    path = model("(float[n, t] x, int64 sr) => (float[n, t] y) { y = Identity(x) }")
    for extension in ["wav", "flac"]:
        soundfile.write(f"x.{extension}", np.tile(SOUND, 2000), 44100)
        Path(f"cut.{extension}").write_bytes(Path(f"x.{extension}").read_bytes()[:-3000])
    for asking in [["sr:=44100", "--rate", 16000], ["sr:=16000"]]:
        assert "44100 Hz, but 16000 Hz" in infer.error(path, "x.wav", *asking)
    assert "cut short" in infer.error(path, "cut.flac", "sr:=44100")
    assert "warning: cut.wav" in infer(path, "cut.wav", "sr:=44100").stderr
    Path("text.wav").write_text("no sound")
    assert "cannot read text.wav" in infer.error(path, "text.wav", "sr:=44100")


def test_pieces_hand_on_their_state(infer, summing):
    soundfile.write("x.wav", SOUND, 8000)
    infer(summing, "x.wav", *PIECES, "-o", "y.npy")
    assert_allclose(np.load("y.npy"), -sums(SOUND), atol=1e-6)
    np.save("x.npy", SOUND)
    assert_allclose(infer.values(summing, "x.npy", "total:=10", *PIECES, "--output", "next"), sums(SOUND) + 10, 1e-6)
    assert_allclose(infer.values(summing, "x.npy", "total:=0", "--chunk", 4)[1, 0], -SOUND[4:8])

    assert '"y", "next"' in infer.error(summing, "x.wav", "--carry", "total=nxet")
    assert "last dimension is open or 5" in infer.error(summing, "x.wav", "--chunk", 5)


def test_each_recording_starts_afresh(infer, summing):
    for name, sound in [("long", SOUND), ("short", SOUND[:3])]:
        soundfile.write(f"{name}.wav", sound, 8000)
    infer(summing, "long.wav", "short.wav", *PIECES, "-o", "all.npz")
    assert_allclose(np.load("all.npz")["long"], -sums(SOUND), atol=1e-6)
    assert_allclose(np.load("all.npz")["short"], -sums(SOUND[:3]), atol=1e-6)


def test_samples_hand_on_their_state(infer, summing):
    Path("frames").mkdir()
    for number in range(3):
        np.save(f"frames/{number}.npy", np.full(4, number, np.float32))
    infer(summing, "frames", "total:=10", "--carry", "total=next", "-o", "y.npy")
    assert_array_equal(np.load("y.npy")[:, 0], [-10, -11, -13])

import http.server
import json
import pathlib
import threading

import pytest
import safetensors.torch
import torch
from support import ROOT, damage, pan, same, to_clip

from vstape.errors import TapeError
from vstape.runtime import weights
from vstape.runtime.blank import Uninitialised
from vstape.tape import models
from vstape.tape.fill.fusion import CHANNELS, INPUTS
from vstape.tape.lite import WOVEN_FLAG, Lite
from vstape.tape.paper import download

LITE = weights.PACKAGED / "lite.safetensors"


def rewritten(path, tensors=None, **changes):
    with safetensors.safe_open(LITE, "pt") as file:
        header = json.loads(file.metadata()["vstape"]) | changes
    safetensors.torch.save_file(
        safetensors.torch.load_file(LITE) | (tensors or {}), path, {"vstape": json.dumps(header)}
    )
    return path


def test_packaged_weights_are_small():
    limits = {"lite": 10e6, "scratches": 2e6, "sprockets": 2e6}
    assert all(0 < (weights.PACKAGED / f"{name}.safetensors").stat().st_size < most for name, most in limits.items())


def test_a_saved_network_is_read_back_whatever_its_name(tmp_path):
    network = weights.load("lite", Lite)
    weights.save(network, tmp_path / "model.pth")
    again = models.load(tmp_path / "model.pth").state_dict()
    assert all(tensor.equal(again[name]) for name, tensor in network.state_dict().items())


@pytest.mark.parametrize("length", [0, 5, 9, 200, 100_000])
def test_a_truncated_file_is_refused(tmp_path, length):
    (tmp_path / "cut").write_bytes(LITE.read_bytes()[:length])
    with pytest.raises(TapeError, match="not a usable weights file"):
        models.load(tmp_path / "cut")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "upgrade vstape"),
        ({"config": {"half": 10**9}}, "out of range"),
        ({"config": {"half": 16}}, "should be"),
        ({"tensors": {"extra": torch.zeros(1)}}, "tensor extra"),
        ({"tensors": {"fusion.read.bias": torch.full((64,), torch.nan)}}, "not finite"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, changes, words):
    with pytest.raises(TapeError, match=words):
        models.load(rewritten(tmp_path / "altered", **changes))


def test_foreign_files_are_refused_and_run_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    torch.save({"a": Payload()}, tmp_path / "hostile")
    torch.save({"conv_input.weight": torch.zeros(1)}, tmp_path / "other")
    safetensors.torch.save_file({"a": torch.zeros(1)}, tmp_path / "foreign")
    for name, words in (
        ("hostile", "other than tensors"),
        ("other", "should be"),
        ("foreign", "not written by vstape"),
    ):
        with pytest.raises(TapeError, match=words):
            models.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        body, status, requests = LITE.read_bytes(), 200, 0

        def do_GET(self):
            Handler.requests += 1
            self.send_response(self.status)
            self.send_header("Content-Length", str(LITE.stat().st_size))
            self.end_headers()
            self.wfile.write(self.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{running.server_port}/checkpoint.pth")
        monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Handler
        running.shutdown()


def test_the_checkpoint_is_downloaded_once_with_its_licence(server, tmp_path, caplog, capsys):
    for _ in range(2):
        models.load("paper")
    assert server.requests == 1
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["checkpoint.pth"]
    assert "CC BY-NC 4.0" in caplog.text
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


@pytest.mark.parametrize("fault", [{"status": 404, "body": b""}, {"body": b"cut short"}])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, fault):
    for name, value in fault.items():
        setattr(server, name, value)
    with pytest.raises(TapeError) as caught:
        models.load("paper")
    assert f"save {download.URL} as {tmp_path / 'models' / 'checkpoint.pth'}" in str(caught.value)
    assert not list((tmp_path / "models").iterdir())


def test_skipping_the_random_fill_leaves_no_leftover_memory():
    tensor = torch.full((8,), 1e9)
    with Uninitialised():
        tensor.normal_()
    assert not tensor.any()


FORMAT_1 = ROOT / "tests" / "data" / "format-1-lite.safetensors"


def test_format_1_opens_with_every_tensor_and_the_packaged_new_networks():
    network, packaged = models.load(FORMAT_1), models.load("lite").state_dict()
    loaded = network.state_dict()
    for name, tensor in safetensors.torch.load_file(FORMAT_1).items():
        # One input of two layers said that a picture held two fields, which none now does.
        assert (~torch.isin(tensor, loaded[name])).sum() == len(tensor) * (name in WOVEN_FLAG)
    assert all(loaded[name].equal(packaged[name]) for name in packaged if name.startswith(("inspector.", "smoother.")))
    clip = to_clip(damage(pan(3), [1]))
    assert not same(clip, clip.tape.Restore(model=str(FORMAT_1), references=0))


def test_new_inputs_have_no_effect_on_format_1():
    fusion, cells = models.load(FORMAT_1).fusion, torch.randn(1, INPUTS, 16, 16)
    for name in CHANNELS:
        changed = cells.clone()
        changed[:, CHANNELS[name]] += 1
        assert torch.allclose(fusion(cells), fusion(changed)) == (CHANNELS[name].start >= CHANNELS["mending"].start)

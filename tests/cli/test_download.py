"""Getting CLIP's weights."""

import hashlib
import socket
from pathlib import Path

import pytest
from captures import counter
from huggingface_hub import constants

from vstape.cli.main import run
from vstape.tape import download
from vstape.tape.analysis import hub as client
from vstape.tape.analysis import scorer

[(REPOSITORY, (REVISION, _))] = client.PINNED.items()


@pytest.fixture(autouse=True)
def new_computer(tmp_path, monkeypatch, hub):
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE"):
        monkeypatch.setattr(constants, name, str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    point_at(hub.url, monkeypatch)
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path / "ours"))
    monkeypatch.setattr(client, "_failures", {})
    monkeypatch.setattr(scorer, "_loaded", {})


def point_at(url, monkeypatch):
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")


def failure(folder, capsys):
    """Of an analysis of five batches."""
    assert run(["analyze", str(counter(folder / "a.mkv", range(40)))]) == 1
    assert not [path for path in (folder / "cache").rglob("*") if path.is_file()]
    return capsys.readouterr().err.splitlines()[-1]


def test_the_pinned_revision_is_fetched_once(hub, monkeypatch):
    monkeypatch.setitem(client.PINNED, REPOSITORY, (REVISION, hashlib.sha256(hub.body).hexdigest()))
    for _ in range(2):
        assert Path(client.weights(f"{REPOSITORY}/", "", "")).read_bytes() == hub.body
    assert hub.requests == [f"/{REPOSITORY}/resolve/{REVISION}/open_clip_model.safetensors"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({}, "checksum"), ({"status": 503}, "503"), ({"breaks": True}, "broke off"), ({"stalls": True}, "timed out")],
)
def test_a_download_fails_once_with_its_cause_and_leaves_nothing(tmp_path, hub, monkeypatch, capsys, fault, cause):
    vars(hub).update(fault)
    monkeypatch.setattr(download, "PATIENCE", 1)
    message = failure(tmp_path, capsys)
    assert cause in message
    assert f"https://huggingface.co/{REPOSITORY}" in message
    assert len(hub.requests) == 1


def test_with_no_network(tmp_path, monkeypatch, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{closed.getsockname()[1]}", monkeypatch)
        assert "refused" in failure(tmp_path, capsys)

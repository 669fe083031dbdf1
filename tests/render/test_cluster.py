"""The cluster in docs/command.md, on loopback."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import dask.config
import psutil
import pytest
import yaml
from captures import counter, numbers, restore, striped
from support import ROOT, program

from vstape.render import cluster as workers

PAGE = (ROOT / "docs" / "command.md").read_text("utf-8")
IMPOSED = "OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"


def documented(start):
    return re.search(rf"^{start} (.*)", PAGE, re.M)[1]


def settings(folder):
    """The documented configuration, with a new key."""
    subprocess.run(["openssl", "req", *documented("openssl req").split()], cwd=folder, check=True, capture_output=True)
    return re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1].replace("/path/to", folder.as_posix())


def configured(text):
    return dask.config.set(dask.config.merge(dask.config.config, yaml.safe_load(text)))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its address, configuration and processes."""
    if not shutil.which("openssl"):
        pytest.skip("OpenSSL is not installed")
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "vstape.yaml").write_text(text := settings(folder))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if name not in IMPOSED}
    lines = (
        f"scheduler {documented('dask scheduler')} --port {port}",
        f"worker {documented('dask worker').replace('SCHEDULER:8786', f'127.0.0.1:{port}')}",
    )
    with ExitStack() as stack:
        processes = []
        for line in lines:
            command = [program("dask"), *line.split(), "--host", "127.0.0.1"]
            processes.append(psutil.Popen(command, cwd=folder, env=environment | {"DASK_CONFIG": str(folder)}))
            stack.callback(end, processes[-1])
        with configured(text), workers.connect(f"tls://127.0.0.1:{port}") as client:
            client.wait_for_workers(1, 120)
        yield f"127.0.0.1:{port}", text, processes


def end(process):
    for each in [*process.children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def on(cluster, source):
    with configured(cluster[1]):
        options = "--no-tape", "--overwrite", "--chunk", 5, "--scheduler", f"tls://{cluster[0]}"
        assert restore(source, source.with_name("out.mkv"), *options) == 0
    return numbers(source.with_name("out.mkv"))


@pytest.mark.parametrize(("scheme", "key"), [("tcp", None), ("tls", None), ("tls", "another")])
def test_a_client_without_the_key_is_refused(cluster, tmp_path, capsys, scheme, key):
    config = yaml.safe_load(settings(tmp_path) if key else cluster[1])
    tls = config["distributed"]["comm"]["tls"]
    # It trusts the scheduler, so only the scheduler can be the one that refuses.
    tls["ca-file"] = yaml.safe_load(cluster[1])["distributed"]["comm"]["tls"]["ca-file"]
    if not key:
        tls["client"], config["distributed"]["comm"]["require-encryption"] = {}, False
    source = counter(tmp_path / "a.mkv")
    with configured(yaml.safe_dump(config)), dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        assert restore(source, tmp_path / "out.mkv", "--no-tape", "--scheduler", f"{scheme}://{cluster[0]}") == 1
    assert "cannot reach the scheduler" in capsys.readouterr().err


def test_no_port_serves_a_page(cluster):
    processes = [each for process in cluster[2] for each in (process, *process.children(recursive=True))]
    ports = [each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert {address.ip for address in ports} == {"127.0.0.1"}
    for address in ports:
        with socket.create_connection(address, 30) as connection, suppress(ConnectionError):
            connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            assert b"200 OK" not in connection.recv(100)


@pytest.mark.long
def test_a_worker_keeps_nothing_from_an_earlier_job_and_has_no_limits(cluster, tmp_path):
    (script := tmp_path / "a.vpy").write_text(
        "import os, vapoursynth as vs\n"
        f"assert os.getpid() == {os.getpid()} or os.environ.keys().isdisjoint({IMPOSED})\n"
        "vs.core.bs.VideoSource('cap.avi', cachemode=0).set_output()"
    )
    for first in (0, 100):
        counter(tmp_path / "cap.avi", codec="rawvideo", paint=lambda place, size, at=first: striped(at + place, size))
        assert on(cluster, script) == on(cluster, tmp_path / "cap.avi") == [*range(first, first + 25)]


@pytest.mark.long
def test_a_worker_may_die_midway(cluster, tmp_path):
    counter(tmp_path / "cap.mkv")
    (script := tmp_path / "a.vpy").write_text(f"""
import os, psutil, vapoursynth as vs
def once(n, f):
    if n == 8 and os.getpid() != {os.getpid()} and not os.path.exists(__file__ + ".died"):
        open(__file__ + ".died", "w").close()
        psutil.Process().parent().kill()
    return f
clip = vs.core.bs.VideoSource("cap.mkv", cachemode=0)
clip.std.ModifyFrame(clip, once).set_output()
""")
    assert on(cluster, script) == [*range(25)]
    assert Path(f"{script}.died").exists()


def test_workers_on_one_machine_take_different_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    seats = [workers._seat.__wrapped__() for _ in range(3)]
    assert [workers.own_device(["auto"], number) for number, _ in seats] == ["cuda:0", "cuda:1", "cuda:0"]

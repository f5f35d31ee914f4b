import getpass
import io
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import tomli

from envgen.cli.probe import PASTE_LIMIT

RELEASE = "# R38 (release), REVISION: 2.0, GCID: 1, BOARD: generic, EABI: aarch64\n"
THOR = {"arch": "aarch64", "jetson": "thor", "jetpack": "7.0", "l4t": "38.2.0"}


def test_the_host_file_describes_this_machine_to_other_commands(envgen):
    Path("here.toml").write_text(envgen("probe").out)
    assert tomli.loads(Path("here.toml").read_text()) == envgen("probe", "--json").json["host"]
    assert envgen("pick", "--host", "here.toml", "--json").json == envgen("pick", "--json").json


def test_the_printed_script_tells_the_same(envgen):
    Path("probe.sh").write_text(envgen("probe", "--script").out)
    Path("said.txt").write_bytes(subprocess.check_output(["sh", "probe.sh"]))
    assert envgen("probe", "--from", "said.txt").out == envgen("probe").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_is_read_as_it_was_saved(envgen, monkeypatch, encoding):
    pasted = io.BytesIO(RELEASE.replace("\n", "\r\n").encode(encoding))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pasted))
    assert envgen("probe", "--from", "-", "--json").json["host"] == THOR


def test_findings_stay_out_of_the_file(envgen):
    Path("said.txt").write_text(RELEASE.replace("R38", "R36").replace("2.0", "4.3"))
    outcome = envgen("probe", "--from", "said.txt")
    assert (outcome.code, tomli.loads(outcome.out)["gpu"]) == (0, "8.7")
    assert "fact-unsettled" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--from", "absent.txt"], "Cannot read absent.txt"),
        (["--from", "huge.txt"], "limit of 1 MiB"),
        (["--script", "--ssh", "robot"], "exclude each other"),
        (["--ssh", "-V"], "no ssh destination"),
        (["--ssh", "robot -V"], "no ssh destination"),
        (["--ssh", ""], "ssh://host:port"),
    ],
)
def test_bad_input_is_refused(envgen, monkeypatch, arguments, words):
    monkeypatch.setenv("PATH", "")  # so that no ssh could start
    Path("huge.txt").write_text("x" * (PASTE_LIMIT + 1))
    outcome = envgen("probe", "--json", *arguments)
    assert (outcome.code, outcome.json["host"]) == (2, {})
    assert words in outcome.text


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    """A server on loopback, which `ssh` knows as `robot`; as `stranger`, it has the wrong key."""
    for key in ("host", "user", "other"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\nUsePAM yes\n"
    )
    Path("known_hosts").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    Path("ssh_config").write_text(
        f"Host robot\n IdentityFile {tmp_path}/user\n"
        f"Host stranger\n IdentityFile {tmp_path}/other\n"
        f"Host *\n HostName 127.0.0.1\n Port {port}\n User {getpass.getuser()}\n BatchMode yes\n"
        f" IdentitiesOnly yes\n IdentityAgent none\n UserKnownHostsFile {tmp_path}/known_hosts\n"
        " RequestTTY force\n"
    )
    Path("bin").mkdir()
    Path("bin/ssh").write_text(
        f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path}/ssh_config "$@"\n'
    )
    Path("bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # the service would make it
    program = shutil.which("sshd") or "/usr/sbin/sshd"
    with subprocess.Popen([program, "-D", "-f", tmp_path / "sshd_config"]) as server:
        try:
            while not _listens(port):
                assert server.poll() is None
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.system
def test_ssh_carries_the_script_to_a_real_server(envgen, sshd):
    there, here = envgen("probe", "--ssh", "robot", "--json").json, envgen("probe", "--json").json
    for key in ("os", "arch", "glibc", "glibcxx"):  # a login has its own PATH, and so its Python
        assert there["host"][key] == here["host"][key]
    assert envgen("init", "--ssh", "robot", "--json").json["host"]["os"] == here["host"]["os"]


@pytest.mark.system
def test_a_refused_login_is_an_outside_failure(envgen, sshd):
    outcome = envgen("probe", "--ssh", "stranger")
    assert (outcome.code, outcome.out) == (3, "")
    assert "Permission denied" in outcome.text


def test_closed_standard_input_is_refused(envgen, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    outcome = envgen("probe", "--from", "-")
    assert (outcome.code, "closed" in outcome.text) == (2, True)

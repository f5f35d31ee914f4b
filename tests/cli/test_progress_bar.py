import sys

from envgen.cli.progress_bar import download_meter


def test_a_log_gets_a_line_for_each_file(capsys):
    with download_meter()("a.whl") as progress:
        progress(1, 2)
    assert capsys.readouterr() == ("", "Downloading a.whl\n")


def test_a_terminal_gets_bars(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    meter = download_meter()
    for _ in range(2):
        with meter("[a].whl") as progress:
            progress(1_000_000, 2_000_000)
            with meter("b.whl"):
                pass
        out, err = capsys.readouterr()
        assert (out, "[a].whl" in err, "1.0/2.0 MB" in err) == ("", True, True)

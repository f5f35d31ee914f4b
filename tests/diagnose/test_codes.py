import ast
import re
from pathlib import Path

from envgen.diagnose.codes import entries, page

ROOT = Path(__file__).parents[2]
CODE = re.compile(r"[a-z]+(-[a-z0-9]+)+")
CODE_ARGUMENT = {"Finding": 0, "Obstacle": 1}


def files(*patterns):
    found = (path for pattern in patterns for path in ROOT.glob(pattern))
    return [path.read_text(encoding="utf-8") for path in found if path.parent.name != "findings"]


def codes_given_to_calls(source):
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call):
            position = CODE_ARGUMENT.get(getattr(call.func, "id", ""))
            arguments = [] if position is None else call.args[position : position + 1]
            arguments += [keyword.value for keyword in call.keywords if keyword.arg == "code"]
            for node in (node for argument in arguments for node in ast.walk(argument)):
                if isinstance(node, ast.Constant) and CODE.fullmatch(str(node.value)):
                    yield node.value


def test_every_code_in_use_has_an_entry():
    used = {code for source in files("envgen/**/*.py") for code in codes_given_to_calls(source)}
    for text in files("matrices/**/*.toml"):
        used.update(re.findall(r'(?m)^code = "(.+)"', text))
    for text in files("envgen/**/*.sh"):
        used.update(re.findall(r"(?m)^[^#\n]*\bproblem ([a-z]+-[a-z-]+) ", text))
    assert {"no-build", "static-tls", "toolchain-broken"} <= used
    assert used - entries().keys() == set()


def test_every_entry_is_in_use():
    everything = "\n".join(files("envgen/**/*.py", "envgen/**/*.sh", "matrices/**/*.toml"))
    assert [code for code in entries() if code not in everything] == []


def test_the_page_is_current():
    written = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    assert written == page(), "Run: python -m envgen.diagnose.codes docs/findings.md"

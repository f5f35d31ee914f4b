import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.diagnose.environment.source import Certainty, Load, read_source

SURE, POSSIBLE, GUARDED = Certainty.SURE, Certainty.POSSIBLE, Certainty.GUARDED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import a.b, c as d", {"a.b": SURE, "c": SURE}),
        ("from . import a\nfrom ..b import *", {"p.q": SURE, "p.q.a": SURE, "p.b": SURE}),
        ("def f():\n    import a\n\nimport b", {"b": SURE}),
        ('def f():\n    """\nimport a\n"""\nimport b', {"b": SURE}),
        ("if typing.TYPE_CHECKING:\n    import a\nelse:\n    import b", {"b": SURE}),
        ('if __name__ == "__main__":\n    import a', {}),
        ("if x:\n    import a\nelse:\n    import b", {"a": POSSIBLE, "b": POSSIBLE}),
        ("if building:\n    pass\nelse:\n    import b", {"b": SURE}),
        ("try:\n    import a\nexcept ImportError:\n    import b", {"a": GUARDED}),
        ("try:\n    import a\nexcept ImportError:\n    raise OSError", {"a": SURE}),
        ("try:\n    import a\nexcept ModuleNotFoundError:\n    pass", {"a": SURE}),
        ("with contextlib.suppress(OSError):\n    import a", {"a": GUARDED}),
        ("print 'Python 2'\nimport a", {}),
    ],
)
def test_which_imports_a_module_depends_on(text, expected):
    assert {step.module: step.certainty for step in read_source(text, "p.q").steps} == expected


def test_libraries_that_are_loaded_by_name():
    text = "x = ctypes.CDLL('liba.so.1', ctypes.RTLD_GLOBAL)\nCDLL(os.path.join(here, 'libb.so'))"
    assert read_source(text, "").steps == (
        Load("liba.so.1", True, SURE, share=True),
        Load("libb.so", False, SURE, share=False),
    )


PIECES = ["import a", "from . import b", "def f():", "class C:", "try:", "except:", "if x:"]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n    ", '"""', "\0", ")", "else:"])))
def test_any_text_gives_only_its_own_imports(pieces):
    steps = read_source("".join(pieces), "p").steps
    assert all(step.module.startswith(("a", "p")) for step in steps)

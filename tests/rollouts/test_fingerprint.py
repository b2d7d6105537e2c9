"""A fingerprint changes with whatever can change a rollout, and with nothing else."""

import importlib
import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from bayesval.rollouts.fingerprint import fingerprint

PRELUDE = """
import dataclasses, enum, functools, logging, threading, typing
import numpy as np
"""
# Each defines `subject`, and has a KNOB that changes what it does.
SOURCES = {
    "constant": "def subject(phi): return phi + KNOB",
    "global": "G = KNOB\ndef subject(phi): return [G for _ in phi]",
    "default": "def subject(phi, gain=KNOB): return gain",
    "keyword": "def subject(phi, *, gain=KNOB): return gain",
    "closure": "subject = (lambda gain: lambda phi: gain)(KNOB)",
    "partial": "subject = functools.partial(max, KNOB)",
    "named partial": "subject = functools.update_wrapper(functools.partial(max, KNOB), max)",
    "helper": "def deep(): return KNOB\ndef helper(): return deep()\nsubject = lambda: helper()",
    "recursion": "def subject(n): return subject(n - 1) if n else KNOB",
    "cached": "helper = functools.cache(lambda: KNOB)\nsubject = lambda: helper()",
    "vectorize": "subject = np.vectorize(lambda x: KNOB)",
    "attribute": "def subject(): return subject.gain\nsubject.gain = KNOB",
    "large array": "subject = np.zeros(10_000); subject[5000] = KNOB",
    "set": "subject = {'a', 'b', 'c', ('d', KNOB)}",
    "set in code": "def subject(x): return x in {'a', 'b', 'c', KNOB}",
    "own noise": "noise = np.random.default_rng()\nsubject = lambda: noise.normal(KNOB)",
    "global noise": "from numpy.random import normal\nsubject = lambda: normal(KNOB)",
    "enum": "class Mode(enum.Enum):\n  A = KNOB\nsubject = Mode.A",
    "named tuple": "class P(typing.NamedTuple):\n  gain: int\nsubject = P(KNOB)",
    "dataclass": "@dataclasses.dataclass(slots=True)\nclass P:\n  gain: int\nsubject = P(KNOB)",
    "base class": "class A:\n  def f(self): return KNOB\nclass B(A): pass\nsubject = B()",
    "class attribute": "class P:\n  gain = KNOB\nsubject = P()",
    "property": "class P:\n  gain = property(lambda self: KNOB)\nsubject = P()",
    "static method": "class P:\n  f = staticmethod(lambda: KNOB)\nsubject = P()",
    "class method": "class P:\n  f = classmethod(lambda cls: KNOB)\nsubject = P()",
    "bound method": """
        class P:
            def act(self): return self.gain
        p = P()
        p.gain, p.me, p.lock, p.log = KNOB, p, threading.Lock(), logging.getLogger("p")
        subject = p.act
    """,
    "decorator": """
        def scaled(f, by):
            return functools.wraps(f)(lambda x: by * f(x))
        subject = scaled(np.sin, KNOB)
    """,
}


def program(name, knob):
    return PRELUDE + dedent(SOURCES[name]).replace("KNOB", str(knob))


def digest(source):
    exec(source, namespace := {"__name__": "__main__"})
    found = fingerprint(namespace["subject"])
    assert not found.opaque
    return found.digest


@pytest.mark.parametrize("name", SOURCES)
def test_it_sees_a_change_and_only_a_change(name):
    original = digest(program(name, 1))
    assert digest(program(name, 2)) != original
    assert digest("# moved down a line\nunrelated = 5\n" + program(name, 1)) == original


def test_it_is_the_same_in_another_process():
    script = """
        import json, sys
        from bayesval.rollouts.fingerprint import fingerprint
        for source in json.load(sys.stdin):
            exec(source, namespace := {"__name__": "__main__"})
            print(fingerprint(namespace["subject"]).digest)
    """
    sources = [program(name, 1) for name in SOURCES]
    theirs = subprocess.check_output(
        [sys.executable, "-c", dedent(script)],
        input=json.dumps(sources),
        text=True,
        env={**os.environ, "PYTHONHASHSEED": "123"},
    )
    assert dict(zip(SOURCES, theirs.split(), strict=True)) == {
        name: digest(program(name, 1)) for name in SOURCES
    }


@pytest.mark.parametrize(
    "source",
    [
        "import tyres.grip\ndef subject(): return tyres.grip.force()",
        "from tyres.grip import force\ndef subject(): return force()",
        "def subject():\n  from tyres import grip\n  return grip.force()",
        "def subject():\n  import tyres.grip\n  return tyres.grip.force()",
    ],
)
def test_it_follows_the_users_other_modules(source, tmp_path, monkeypatch):
    (tmp_path / "tyres").mkdir()
    (tmp_path / "tyres" / "grip.py").write_text("MU = 1\ndef force(): return MU")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        before = digest(source)
        assert digest(source) == before
        importlib.import_module("tyres.grip").MU = 2
        assert digest(source) != before
    finally:
        del sys.modules["tyres"], sys.modules["tyres.grip"]

"""Files and patterns from strangers: each is read rightly, or refused with its place and cause."""

import json
import random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from presubmit_guard.errors import BadInput
from presubmit_guard.plans.document import read_document
from presubmit_guard.plans.plan_file import read_plan_file
from presubmit_guard.rules import limits
from presubmit_guard.rules.patterns import Names, branch_filter, path_filter

START = "stages:\n- name: s\n  jobs:\n"
TOO_DEEP = "nested deeper than the limit of 64 levels"
TOO_MANY = "more than the limit of 100000 keys and values"
EXPANDS = "aliases expand to more than the limit of"
SURROGATE = "a \\u escape is a surrogate"


def read(text, name="w.yml"):
    return read_document(text.encode(), name, lambda content: content)


def chain(first, link):
    """Anchors on a line each, with `@` in a link standing for the one before."""
    links = (f"k{n}: &k{n} {link.replace('@', f'*k{n - 1}')}\n" for n in range(1, 80))
    return f"k0: &k0 {first}\n{''.join(links)}"


def plan(jobs):
    return {"stages": [{"name": "s", "jobs": jobs}]}


BAD = {
    "size": ("#" * (limits.BODY_BYTES + 1), "p.yml: larger than the limit of 5242880 bytes"),
    "flow depth": ("\n" + "[" * 1_000_000, f"p.yml, line 2: {TOO_DEEP}"),
    "block depth": ("- " * 1_000_000, f"p.yml, line 1: {TOO_DEEP}"),
    "alias depth": (chain("[]", "[@]"), f"p.yml, line 64: {TOO_DEEP}"),
    "long list": (START + "  - a\n" * 170_000, f"p.yml, line 99996: {TOO_MANY}"),
    "alias bomb": (chain("[x]", "[@, @]"), f"p.yml, line 17: {EXPANDS} 250000 keys"),
    "merge bomb": (chain("{a: b}", "{<<: [@, @]}"), f"p.yml, line 16: {EXPANDS} 250000 keys"),
    "text bomb": (chain("x" * 1_000_000, "[@]"), f"p.yml, line 6: {EXPANDS}"),
    "cycle": ("a: &a [*a]", "p.yml, line 1: the alias `*a` follows no complete anchor"),
    "list as key": ("a: &a [x]\n? *a\n: 1", "p.yml, line 2: a key must be text"),
    "merged text": ("a:\n  <<: b", "p.yml, line 2: `<<` takes a mapping"),
    "directives": ("%TAG !a! b\n" * 101, "p.yml, line 1: more than the limit of 100 %TAG"),
    "python tag": ("a: !!python/name:len", "p.yml, line 1: unknown tag"),
    "tag of a surrogate": ("a: !%ED%A0%80 b", "p.yml"),
    "empty float": (
        f'{START}  - a\n  timeout_minutes: !!float ""',
        "p.yml, line 5: stages[0].timeout_minutes: expected",
    ),
    "braces": (
        START + '  - {name: a, paths: "x{1..900}"}',
        "p.yml, line 4: stages[0].jobs[0].paths: patterns have no braces",
    ),
    "control": ("é: ééé\nb: \x1b", "p.yml, line 2: the character U+001B is not allowed"),
    "reserved": ("é: 🚀\r\nb: @a", "p.yml, line 2: found character '@' that"),
    "no-break space": (
        "a:\xa01\nb: 2",
        "p.yml, line 2: mapping values are not allowed in this context (line 1 has a no-break",
    ),
    "json comment": ("// a\n{}", "p.json, line 1: not valid JSON: Expecting value (found '/')"),
    "surrogate": (START + '  - "\\ud800"', f"p.yml, line 4: {SURROGATE}"),
    "raw surrogate": (START + "  - \ud800", "p.yml: cannot be read as UTF-8 text: see line 4"),
    "json depth": ("\n" + "[" * 1_000_000, f"p.json, line 2: {TOO_DEEP}"),
    "json list": ("[" + "1,\n" * 300_000 + "1]", f"p.json, line 100000: {TOO_MANY}"),
    "json high surrogate": ('[\n"\\ud800a"]', f"p.json, line 2: {SURROGATE}"),
    "json low surrogate": ('{"\\uDC00": 1}', f"p.json, line 1: {SURROGATE}"),
    "json raw surrogate": ('["\ud800"]', "p.json: cannot be read as UTF-8 text"),
    "json number": ("1" * 5000, "p.json: a number has too many digits"),
    "json open string": ('"' + '\\"' * 500_000, "p.json, line 1: not valid JSON"),
    "json repeat": (
        "{" + "".join(f'"{n}": 1,' for n in range(40_000)) + '"39999": 1}',
        "p.json: the key `39999` is given twice",
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_place_and_cause(case):
    text, message = BAD[case]
    with pytest.raises(BadInput) as raised:
        read_plan_file(text.encode(errors="surrogatepass"), "p.json" if "json" in case else "p.yml")
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize("name", ["w.yml", "w.json"])
def test_both_formats_have_the_same_limits(name):
    deepest = "[" * limits.FILE_DEPTH + "]" * limits.FILE_DEPTH
    longest = json.dumps(["[,"] * (limits.FILE_NODES - 1))
    for text, cause in (deepest, TOO_DEEP), (longest, TOO_MANY):
        assert read(text, name) == json.loads(text)
        with pytest.raises(BadInput, match=cause):
            read(f"[{text}]", name)


def test_json_may_escape_a_whole_pair_or_a_backslash():
    assert read(r'["\ud83d\ude80", "\\ud800"]', "w.json") == ["🚀", "\\ud800"]


def test_a_workflow_keeps_its_words():
    text = """
        on: {push: , workflow_dispatch: {inputs: {jobs: }}}
        a: &a {x: 3.10, y: off, name: no}
        b: &b {x: 2, z: "yes"}
        c: {y: ~, <<: [*a, *b]}
    """
    content = read(text)
    assert content["on"] == {"push": None, "workflow_dispatch": {"inputs": {"jobs": None}}}
    assert content["a"]["y"] is False
    assert content["c"] == {"x": "3.10", "y": None, "z": "yes", "name": "no"}


def test_a_workflow_of_500_kb_with_anchors_is_read():
    steps = "    - name: Run the tests\n      run: make test-all\n      env:\n        A: b\n" * 26
    jobs = (f"  a{n}:\n    steps: &s{n}\n{steps}  b{n}:\n    steps: *s{n}\n" for n in range(250))
    text = "on: push\njobs:\n" + "".join(jobs)
    assert len(text) > 490_000
    assert [len(job["steps"]) for job in read(text)["jobs"].values()] == [26] * 500


@pytest.mark.parametrize("name", ["p.yml", "p.json"])
def test_the_largest_plan_is_read_and_matched(name):
    options = {"allow_failure": True, "allow_skip": True, "max_attempts": 2, "timeout_minutes": 1.5}
    jobs = [
        {
            "name": f"{n} {'x' * 240}",
            "paths": [f"**/gen{n}/*.py", f"apps/a{n}/**", f"lib/l{n}", f"!apps/a{n}/**/*.md"],
            **options,
        }
        for n in range(limits.PLANNED_JOBS)
    ]
    text = json.dumps(plan(jobs)) if "json" in name else yaml.dump(plan(jobs), None, yaml.CDumper)
    files = [f"apps/a{n}/src/main.{'md' if n % 2 else 'py'}" for n in range(3000)]
    required = read_plan_file(text.encode(), name).plan_for(files).rules()
    assert [rule.name for rule in required] == [job["name"] for job in jobs[::2]]


VALID_YAML = b"""\
fail_fast: yes
branches: [main, 'v[0-9]+']
stages:
- name: s
  timeout_minutes: .5
  jobs:
  - 3.10
  - &a {name: "a\\u00e9", max_attempts: 2, paths: [src/**, '!**.md']}
  - <<: *a
    name: >-
      b
- {name: later, jobs: null}
"""
VALID_JSON = json.dumps(read(VALID_YAML.decode()), indent=1).encode()
PIECES = st.binary(max_size=3) | st.sampled_from(
    [
        *(bytes([each]) for each in b"[]{}:,-?#|>'\"\\!&*%\n\t 0"),
        *b"*a &a <<: !!float !!null !!map --- null .inf NaN 1e999 \\ud800 \\0 \\n".split(),
    ]
)


def read_or_refuse(data, name):
    try:
        file = read_plan_file(data, name)
    except BadInput as error:
        refusal = str(error).encode()  # It must be fit to send.
    else:
        file.guards("v1")
        file.plan_for(["src/a.py", "src/a.md"])
        return
    assert refusal.startswith(name.encode())


@settings(max_examples=500)
@given(st.binary() | st.lists(PIECES).map(b"".join), st.sampled_from(["p.yml", "p.json"]))
def test_any_bytes_are_read_or_refused(data, name):
    read_or_refuse(data, name)


@pytest.mark.parametrize(
    ("name", "valid"), [("p.yml", VALID_YAML), ("p.json", VALID_JSON)], ids=["yaml", "json"]
)
@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 6), PIECES), max_size=3))
def test_any_damage_to_a_valid_file_is_read_or_refused(name, valid, edits):
    assert read_plan_file(valid, name)
    for place, length, piece in edits:
        at = place % len(valid)
        valid = valid[:at] + piece + valid[at + length :]
    read_or_refuse(valid, name)


PARTS = st.sampled_from(["abc", "a", "b", "/", "*", "**", "**/", "?", "+", "[ab]", "\\", "é", "\n"])
TEXTS = st.lists(PARTS, min_size=1, max_size=5).map("".join).filter(lambda text: "//" not in text)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["", "!"]), TEXTS), max_size=4), st.lists(TEXTS))
def test_shortcuts_agree_with_trying_every_pattern_on_every_name(signed, names):
    parsed = path_filter("paths", ["x", *(sign + text for sign, text in signed)])
    matcher = Names(names)

    def is_included(name):
        for each in reversed(parsed):
            agree = all if each.excludes else any
            if agree(matcher._matches(reading, name) for reading in each.readings):
                return not each.excludes
        return False

    assert matcher.any_match(parsed) == any(map(is_included, names))


def test_a_name_too_long_for_the_index_is_still_matched():
    assert Names(["a/" * 500 + "main.py"]).any_match(path_filter("paths", ["**/main.py"]))


def test_patterns_that_exhaust_re2s_memory_give_the_answer_or_are_refused_in_silence(capfd):
    choose = random.Random(0).choices
    names = ["".join(choose("ab", k=200)) for _ in range(3000)]
    hostile = [path_filter("paths", [f"**a{'[ab]' * 20}[c{n}]"]) for n in range(2500)]
    assert Names([*names, "a" * 21 + "c"]).any_match(hostile[0])
    with pytest.raises(BadInput, match="3000 names takes more than the limit of 3000000 steps"):
        list(map(Names(names).any_match, hostile))
    with pytest.raises(BadInput, match="is too long to match"):
        Names(["a"]).any_match(branch_filter("branches", ["*?" * 20_000]))
    assert capfd.readouterr().err == ""


def test_a_literal_that_is_slow_to_find_counts_as_work():
    names = Names("a" * 4000 + str(n) for n in range(3000))
    hostile = (path_filter("paths", [f"**{'a' * 90}b{n}aaaaa"]) for n in range(2500))
    with pytest.raises(BadInput, match="steps"):
        list(map(names.any_match, hostile))

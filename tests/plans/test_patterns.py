"""Paths and branches, by GitHub's filter pattern cheat sheet and by what a plan adds to it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from presubmit_guard.errors import BadInput
from presubmit_guard.plans.plan_file import read_plan_file
from presubmit_guard.rules.patterns import Names, branch_filter, escaped, path_filter


@pytest.mark.parametrize(
    ("patterns", "matching", "other"),
    [
        ("feature/*", "feature/my-branch", "feature/a/b"),
        ("feature/**", "feature/a/b", "features/a"),
        ("*", "main", "a/b"),
        ("*feature", "ver-10-feature", "feature-1"),
        ("v2*", "v2.9", "v1.2"),
        ("v[12].[0-9]+.[0-9]+", "v1.10.1", "v1x10.1"),
        ("*.jsx?", "page.js", "page.jsxx"),
        ("**.js", "src/js/app.js", "app.json"),
        ("docs/**/*.md", "docs/README.md", "docs.md"),
        ("**/README.md", "README.md", "aREADME.md"),
        ("**/*-post.md", "path/their-post.md", "post.md"),
        ("a\\*b\\+", "a*b+", "axb"),
        ("release", "release", "release/1"),
        (["*.md", "!README.md", "README*"], "README.md", "docs/a.md"),
        (["*.md", "!README.md"], "hello.md", "README.md"),
        ("a", "a", "a\nb"),
        ("é?x", "x", "ééx"),
    ],
)
def test_githubs_grammar(patterns, matching, other):
    parsed = branch_filter("branches", [patterns] if isinstance(patterns, str) else patterns)
    assert [Names([name]).any_match(parsed) for name in (matching, other)] == [True, False]


def read(paths):
    plan = {"stages": [{"name": "s", "jobs": ["always", {"name": "a", "paths": paths}]}]}
    return read_plan_file(json.dumps(plan).encode(), "p.yml")


@pytest.mark.parametrize(
    ("paths", "file", "applies"),
    [
        ("src/**", "src/a/.hidden", True),
        ("src/**", "src/a\nb", True),
        ("src/**", "other/src/a", False),
        (None, "any", True),
        ("src", "src/a/b.py", True),
        ("/src/", "src/a", True),
        ("src", "srcs/a", False),
        ("*.md", "docs/a.md", False),
        ("src/test**.py", "src/test_a.py", True),
        ("**.jsx?", "web/a.js", True),
        ("v[0-9]+/**", "v12/a", True),
        ("file?.txt", "file1.txt", True),
        ("c++/**", "c++/a.cc", True),
        ("app/[id]/**", "app/[id]/page.js", True),
        ("app/[...slug]/**", "app/[...slug]/page.js", True),
        ("\\{name}/**", "{name}/a", True),
        (["src/**", "!**/*.md"], "src/a.md", False),
        (["src/**", "!**/*.md", "src/keep.md"], "src/keep.md", True),
        (["**", "!docs"], "docs/a", False),
        (["**", "!a?.txt"], "ab.txt", True),
    ],
)
def test_a_plans_paths_never_quietly_stop_matching(paths, file, applies):
    assert [rule.name for rule in read(paths).plan_for([file]).rules()] == ["always", "a"][
        : 1 + applies
    ]


@pytest.mark.parametrize(
    ("paths", "rewrite"),
    [
        ("**/*.{c,h}", 'write "**/*.c", "**/*.h"'),
        (["**", "!./docs"], 'write "!docs"'),
        (["!docs"], 'put "**" before it'),
        ("src/[[:digit:]]*.py", "use a-z, A-Z and 0-9"),
        ("[\u0430-\u044f].md", "use a-z, A-Z and 0-9"),
        ("src//a.py", 'write "src/a.py"'),
        ("src/.", 'write "src"'),
        ("[!a]*", 'exclude with a further "!" pattern'),
    ],
)
def test_a_form_that_github_lacks_is_refused_with_its_rewrite(paths, rewrite):
    with pytest.raises(BadInput, match=r"p.yml, line 1: stages\[0\].jobs\[1\].paths: ") as raised:
        read(paths)
    assert rewrite in str(raised.value)


@pytest.mark.parametrize("name", ["v{1,2}", "!main", "c++", "a*", "[id]?", "[!a]"])
def test_an_escaped_name_is_accepted_and_matches_only_itself(name):
    patterns = branch_filter("branches", [escaped(name)])
    assert Names([name]).any_match(patterns)
    assert not Names(["v1", "main", "cc", "ab", "i", f"{name}x"]).any_match(patterns)


def test_a_pattern_made_to_backtrack_gives_its_answer():
    """A backtracking engine would not end in the life of this test run."""
    assert not Names(["a" * 4000]).any_match(path_filter("paths", ["**a+" * 60 + "b"]))


@given(st.text("a/*?+[]-\\!{.\n\0é^", min_size=1, max_size=12), st.text("a/*[]\né", min_size=1))
def test_any_pattern_is_refused_or_gives_an_answer(pattern, name):
    try:
        patterns = path_filter("paths", ["x", pattern, name.replace("[", "") or "x", "**"])
    except BadInput:
        return
    assert Names([name]).any_match(patterns)

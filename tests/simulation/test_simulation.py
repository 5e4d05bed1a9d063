import pytest

from tests.simulation.run import KINDS, describe, kind_of, simulate


@pytest.mark.parametrize("kind", KINDS)
def test_the_promises_hold(kind):
    endings = []
    for seed in range(300):
        if kind_of(seed) == kind:
            outcome = simulate(seed)
            assert outcome.violation is None, describe(seed, outcome)
            endings.append(outcome.ending)
    # An oracle that accepted anything, or only ever wanted one verdict, would prove little.
    share = {each: endings.count(each) / len(endings) for each in ("green", "red", "either")}
    assert min(share["green"], share["red"]) > 0.25 > 2 * share["either"]


def test_the_promises_hold_without_redis():
    for seed in range(600, 690):
        outcome = simulate(seed, has_redis=False)
        assert outcome.violation is None, describe(seed, outcome, has_redis=False)
        assert not any(step[2] == "redis" for step in outcome.trace)


@pytest.mark.parametrize("seed", [6, 8, 9, 10], ids=kind_of)
def test_a_seed_gives_one_trace(seed):
    first, other = simulate(seed), simulate(seed + 3)
    assert simulate(seed) == first != other


FOUND_A_FAULT = """
    10193 18839 22919 30272 40852 201986 203081 204417 218579 222967 226655 233030 255673 260006
    273065 280412 302531 654635 665021 667313 667505 708044 728075 752102 758885 824783 854990
    875201 875642 892766 1000646 1011242 1061138 1061819 1063115 1074965 1085630 1097930
    1115498 1134497 1581425 1581461 2656718 2658650 2826566 3025919 3036876 3048644 3058289
    3235001 3305771 3313775 3315686 3327737 3410261 3678689 3822983 4021151 4058534 4066229
    4214564 4225658
"""


@pytest.mark.parametrize("seed", [*map(int, FOUND_A_FAULT.split())])
def test_a_seed_that_found_a_fault_is_clean(seed):
    assert (outcome := simulate(seed)).violation is None, describe(seed, outcome)

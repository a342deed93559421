import random
import time

import pytest

from sgdcli.system.threads import relay


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_stage_of_a_relay_gets_every_result_in_order(threads):
    delays, got = [random.Random(item).random() / 2000 for item in range(200)], [[], [], []]

    def make(item):
        time.sleep(delays[item])
        return -item

    relay(make, [[own.append for own in got]], range(200), threads)
    assert got == [[-item for item in range(200)]] * 3


@pytest.mark.parametrize("where", ["make", "stage"])
def test_a_failure_ends_a_relay_and_nothing_later_gets_through(where):
    def failing(item):
        return item // (item != 50)

    got, make, stage = [], *((failing, int) if where == "make" else (int, failing))
    with pytest.raises(ZeroDivisionError):
        relay(make, [[stage, got.append]], range(10**9), 4)
    assert got == list(range(len(got)))
    assert len(got) <= 50


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_relay_deals_the_items_to_its_lanes_in_turn(threads):
    got = [[], [], []]
    relay(lambda item: item, [[own.append] for own in got], range(200), threads)
    assert got == [list(range(lane, 200, 3)) for lane in range(3)]

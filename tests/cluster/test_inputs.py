from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from treecli.cluster.inputs import deal


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=7), st.integers(1, 4))
def test_files_are_dealt_in_order_and_no_other_deal_is_more_even(sizes, hands):
    runs = [sizes[run] for run in deal(sizes, hands)]
    assert all(runs) and len(runs) <= hands
    assert [size for run in runs for size in run] == sizes
    best = min(
        max(sum(sizes[start:stop]) for start, stop in pairwise([0, *cuts, len(sizes)]))
        for cuts in combinations(range(1, len(sizes)), min(hands, len(sizes)) - 1)
    )
    assert max(map(sum, runs)) == best

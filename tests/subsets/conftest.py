import pytest

from subsets.cases import breadth_first, depth_first


@pytest.fixture(params=[breadth_first, depth_first], ids=["breadth", "depth"])
def either_search(request):
    return request.param

import pytest


@pytest.fixture(params=["anvil", "litecoind"])
def daemon(request):
    return request.getfixturevalue(request.param)

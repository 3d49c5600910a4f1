import pytest

from tests.running import Running


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    """Its own gateway process is the sequencer, which serves the link on a Unix socket."""
    root = tmp_path_factory.mktemp("link")
    (config := root / "config.toml").write_text("[audit]\ninterval_s = 2\n")
    with Running(root / "data", "--config", config) as running:
        yield running
        assert "Traceback" not in running.output

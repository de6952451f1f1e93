import pytest

from toolwear.cli.main import main


@pytest.fixture
def toolwear(capsys):
    """Runs a command, and gives its exit status and all that it printed."""

    def run(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run

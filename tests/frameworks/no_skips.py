"""A plugin for pytest. Where all frameworks are installed, a skip means that one did not import."""

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter.stats.get("skipped"):
        reporter.write_line("\nNo test may be skipped here.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

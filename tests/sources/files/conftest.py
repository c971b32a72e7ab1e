import warnings

import pytest

from sureline import SurelineWarning, read_table


@pytest.fixture
def read(tmp_path):
    def table(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        with warnings.catch_warnings(action="ignore", category=SurelineWarning):
            return read_table(tmp_path / "t.csv", **options)

    return table

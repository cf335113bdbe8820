"""A deprecated call in reportgen fails the tests, before a library's next release breaks it for users."""

import warnings

import matplotlib
import numpy as np
import pydantic
import pytest
import sqlalchemy

WARNINGS = [
    DeprecationWarning("old"),
    PendingDeprecationWarning("old"),
    FutureWarning("old"),
    np.exceptions.VisibleDeprecationWarning("old"),
    matplotlib.MatplotlibDeprecationWarning("old"),
    sqlalchemy.exc.SADeprecationWarning("old"),
    pydantic.PydanticDeprecationWarning("old", since=(2, 0)),
]


@pytest.mark.parametrize("warning", WARNINGS, ids=lambda warning: type(warning).__name__)
def test_a_deprecated_call_in_our_code_is_an_error(warning):
    with pytest.raises(type(warning)):
        warnings.warn_explicit(warning, None, "workbook.py", 1, module="reportgen.io.formats.excel")

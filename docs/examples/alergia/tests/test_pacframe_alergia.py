import pytest
from pacframe_alergia.learner import AlergiaLearner

from pacframe.testing import Check, checks


@pytest.mark.parametrize("check", checks("learner", AlergiaLearner), ids=str)
def test_conforms(check: Check) -> None:
    check()

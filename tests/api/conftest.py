import pytest

from tierkeep import ToolMemory


@pytest.fixture
def memory(project):
    return ToolMemory("pager", root=project.root)

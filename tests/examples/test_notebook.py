"""The notebook runs from top to bottom in a real kernel, with shorter training and scoring."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "car.ipynb"
SHORT = 'STEPS, EPISODES, COURSES = 60_000, 4, ["l_track"]'


@pytest.mark.long
def test_the_cars_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    (parameters,) = (
        each for each in notebook.cells if "parameters" in each.metadata.get("tags", ())
    )
    parameters.source = SHORT
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    shown = {}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        shown[cell.source.splitlines()[-1]] = [each.get("data", {}) for each in cell.outputs]
        assert not [each for each in cell.outputs if each.get("name") == "stderr"]
    assert "The fit is good" in (fit := shown["fitted"][-1]["text/html"]) and "24.8" in fit
    assert "policy.onnx" in shown["trained"][-1]["text/html"]
    assert "pd minus" in shown["scored"][-1]["text/html"]
    for result in "fitted", "trained", "scored", "delays":
        assert sum("image/png" in each for each in shown[f"{result}.plot()"]) == 1
    assert list(tmp_path.glob("car-*/car.yaml"))

"""The frequency-table learner of Guevara, Pastore and Ballarin."""

from napari_woperator.operators.table.model import TableModel

__all__ = ["TableModel"]

"""The options of scoring."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat

from napari_woperator.base.settings import ADVANCED, Settings

Holds = Literal["auto", "classes", "ids"]


def listed(given: Any) -> Any:
    """Let a field of several values take them as a form or a command gives them: in one text, or alone."""
    if isinstance(given, str):
        return given.strip("()[]").replace(",", " ").split()
    return [given] if isinstance(given, int) else given


class MeasureSettings(Settings):
    """How true masks are read, and how the metrics are defined."""

    object_overlap: Annotated[float, Field(gt=0, le=1), ADVANCED] = 0.5
    """The least Jaccard index at which a predicted object matches a true one."""

    baddeley_power: Annotated[float, Field(ge=1, allow_inf_nan=True), ADVANCED] = 2
    """The exponent p of Baddeley's distance. The larger it is, the more the worst error counts."""

    baddeley_cutoff: Annotated[PositiveFloat | None, ADVANCED] = None
    """The distance beyond which all are equal to Baddeley's distance. By default there is none."""

    classes: Annotated[tuple[NonNegativeInt, ...] | None, BeforeValidator(listed), ADVANCED] = None
    """The values of the true masks, such as 0,155,255. Each pixel takes the nearest. Found if not given."""

    background: Annotated[NonNegativeInt | None, ADVANCED] = None
    """The background value of the true masks, such as 255 for white. Found if not given."""


class ScoreSettings(MeasureSettings):
    """Also how predictions that were made elsewhere are read."""

    prediction_background: Annotated[NonNegativeInt | None, ADVANCED] = None
    """The background value of the predictions. If not given it is black, unless the truth's is not."""

    truth_holds: Annotated[Holds, ADVANCED] = "auto"
    """Whether the truth's values are classes, or ids that tell touching cells apart."""

    prediction_holds: Annotated[Holds, ADVANCED] = "auto"
    """Whether the prediction's values are classes, or ids that tell touching cells apart."""

"""The settings that all four segmenters share: preparation and clean-up."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt

from napari_woperator.base.settings import ADVANCED, Settings

Weight = Annotated[float, Field(ge=0, le=1000)]


class SegmenterSettings(Settings):
    """How the image is prepared for a method, and how the method's mask is cleaned."""

    plain: Annotated[bool, Field(title="Bare method")] = False
    """Run the bare method on the mean of the channels, with dark cells and no preparation or clean-up."""

    phase: Annotated[Literal["auto", "dark", "bright"], Field(title="Cells are")] = "auto"
    """Whether cells are darker than the background, as on a smear, or brighter, as in fluorescence."""

    channel: Annotated[NonNegativeInt | Literal["auto", "mean"], ADVANCED] = "auto"
    """A channel's index from 0, mean for plain grey, or auto to weigh the channels by the cells' contrast."""

    find_field: Annotated[bool, ADVANCED] = True
    """Leave out the dark surround of a photograph taken through an eyepiece, and black or white margins."""

    flatten: Annotated[bool, Field(title="Even light"), ADVANCED] = True
    """Even out the illumination."""

    denoise: Annotated[bool, ADVANCED] = True
    """Blur a noisy image just enough. A clean image is left sharp."""

    cap_contrast: Annotated[bool, ADVANCED] = True
    """Count nuclei and dirt as no stronger than a typical cell, and pale cells as no weaker."""

    fill_pallor: Annotated[bool, ADVANCED] = True
    """Fill the pale centres of cells, but not the gaps between touching cells."""

    drop_specks: Annotated[bool, ADVANCED] = True
    """Remove objects far smaller than a cell, such as platelets and dust."""

    speck_size: Annotated[float, Field(gt=0, le=1), ADVANCED] = 0.15
    """The area under which an object is a speck, as a share of a typical cell's."""

    cell_diameter: Annotated[Annotated[float, Field(ge=2, le=10_000)] | None, ADVANCED] = None
    """A typical cell's diameter in pixels. By default it is measured on each image."""

    def needs_contrast(self) -> bool:
        """Say whether an image in which nothing stands out gives an empty result at once."""
        return True

    def effective(self) -> Self:
        """Return the settings in force, once those that overrule others have done so."""
        if not self.plain:
            return self
        steps = ("find_field", "flatten", "denoise", "cap_contrast", "fill_pallor", "drop_specks")
        return self.model_copy(
            update={
                **dict.fromkeys(steps, False),
                "phase": "dark" if self.phase == "auto" else self.phase,
                "channel": "mean" if self.channel == "auto" else self.channel,
            }
        )

"""A few real fields with their masks, downloaded once from a pinned commit and checked by hash."""

import os
from pathlib import Path

from napari_woperator.base.errors import InputError

CREDIT = (
    "BCCD images by Mohamed and Far (2012); masks as published by Banik et al. at "
    "github.com/ParthaPratimBanik/"
    "An-Automatic-Nucleus-Segmentation-and-CNN-Model-based-Classification-Method-of-White-Blood-Cell. "
    "MIT licence."
)

_SOURCE = (
    "https://raw.githubusercontent.com/ParthaPratimBanik/"
    "An-Automatic-Nucleus-Segmentation-and-CNN-Model-based-Classification-Method-of-White-Blood-Cell/"
    "d8ee339ad22dc30d3acdc2d653ab5768eae10ab3/wbc_nucleus_seg_localz/Datasets/"
)
_TIMEOUT_SECONDS = 10

HASHES = {
    "00014": (
        "eb63e1919691894607d43aa94d6a6c796f3517baf79a6cea1c4901546594fedf",
        "77ee84f3538b6484a89940429952852a830f93043f4a95b66c877bfeff56fa98",
    ),
    "00075": (
        "57bec27b2c91b16f3a57b253d2c38dda0c138d460abd9888ee67210484ad1cc9",
        "476f28b82690f0240a5d50ffd4c6037383ad556e6721022e4bba5a40524596b5",
    ),
    "00108": (
        "23020a933baa8ad48cbe982c6ebb8eb00bdc66d478e212286f8847c441562dfc",
        "40d8e715f6f3bbb65b277c28527c9430797b7ebf9030b0176c07d0a5e85a067b",
    ),
    "00145": (
        "0608bf3cd8d48697566da19cb878af684edf52f4e9597f983ada2db98e4a9b5a",
        "1bf3ef93684012d3da532d044732a3a763a93766bfb6a9b7ffa03ea8e1013be8",
    ),
}
"""The SHA-256 of each field's image and mask."""


def fetch_bccd() -> list[tuple[Path, Path]]:
    """Return the local paths of each image and its mask, downloading those that are not in the cache.

    ``WOPERATOR_CACHE`` names another cache folder, and ``WOPERATOR_BCCD_URL`` a mirror.
    """
    return [
        (
            _fetch(f"Input/BCCD/BloodImage_{number}.jpg", image_hash),
            _fetch(f"Ground%20Truth/BCCD/BloodImage_Mask_{number}.png", mask_hash),
        )
        for number, (image_hash, mask_hash) in HASHES.items()
    ]


def _fetch(path: str, sha256: str) -> Path:
    import pooch
    from requests import RequestException

    source = os.environ.get("WOPERATOR_BCCD_URL") or _SOURCE
    cache = Path(os.environ.get("WOPERATOR_CACHE") or pooch.os_cache("napari-woperator")) / "bccd"
    name = path.rpartition("/")[2]
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        return Path(
            pooch.retrieve(f"{source.rstrip('/')}/{path}", sha256, name, cache, downloader=downloader)
        )
    except RequestException:
        problem = "The real smears could not be downloaded; check the network connection"
    except OSError:
        problem = f"The real smears could not be saved in {cache}"
    except ValueError:
        problem = f"The download of {name} is not the expected file, so it was discarded"
    raise InputError(f"{problem}. The sample Synthetic blood smear needs no download.")

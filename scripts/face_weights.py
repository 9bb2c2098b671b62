"""Puts YuNet's weights into .deps: from the folder FACE_MODELS, else from their maker."""

import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path

NAME = "yunet_n_dynamic.onnx"
SHA256 = "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12"
URL = (
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    f"0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/{NAME}"
)
_MOST_BYTES = 1 << 20
_CHECKOUT = Path(__file__).resolve().parents[1]


def _checked(weights: bytes) -> bytes:
    if (found := hashlib.sha256(weights).hexdigest()) != SHA256:
        raise ValueError(f"its sha256 is {found}, not {SHA256}")
    return weights


def fetch(target: Path, named: Path | None, usual: Path, url: str) -> int:
    """The exit status. Only a folder that the user named can fail the build."""
    try:
        _checked(target.read_bytes())
        return 0
    except (OSError, ValueError):
        target.unlink(missing_ok=True)

    local = (named or usual) / NAME
    is_local = named is not None or local.is_file()
    try:
        if is_local:
            weights = _checked(local.read_bytes())
        else:
            with urllib.request.urlopen(url, timeout=20) as response:
                weights = _checked(response.read(_MOST_BYTES))
    except (OSError, ValueError, http.client.HTTPException) as error:
        print(
            f"{'error' if named else 'warning'}: no face weights from"
            f" {local if is_local else url}: {error}\n"
            "  Without them evaps drops camera pictures; synthesis still works.\n"
            f"  Put {NAME} in a folder, and name that with FACE_MODELS=...",
            file=sys.stderr,
        )
        return 2 if named else 0
    target.parent.mkdir(exist_ok=True)
    partial = target.with_suffix(".partial")
    partial.write_bytes(weights)
    partial.replace(target)
    return 0


if __name__ == "__main__":
    folder = os.environ.get("FACE_MODELS")
    sys.exit(
        fetch(
            target=_CHECKOUT / ".deps" / NAME,
            named=Path(folder).expanduser() if folder else None,
            usual=_CHECKOUT.parent / "shared/data/models",
            url=URL,
        )
    )

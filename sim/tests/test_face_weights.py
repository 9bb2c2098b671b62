import hashlib

import pytest

import face_weights
from face_weights import NAME, fetch

WEIGHTS = b"the right weights"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setattr(face_weights, "SHA256", hashlib.sha256(WEIGHTS).hexdigest())
    for name, content in {"good": WEIGHTS, "bad": WEIGHTS[:-1], "deps": b"cut off"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / NAME).write_bytes(content)


@pytest.mark.parametrize(
    ("named", "usual", "remote", "status", "says"),
    [
        ("good", "bad", "bad", 0, ""),
        (None, "good", "bad", 0, ""),
        (None, "absent", "good", 0, ""),
        (None, "absent", "bad", 0, "warning"),
        (None, "absent", "absent", 0, "warning"),
        ("bad", "good", "good", 2, "error"),
        ("absent", "good", "good", 2, "error"),
    ],
)
def test_only_the_right_weights_are_installed(tmp_path, capsys, named, usual, remote, status, says):
    target = tmp_path / "deps" / NAME
    url = (tmp_path / remote / NAME).as_uri()
    assert fetch(target, named and tmp_path / named, tmp_path / usual, url) == status
    assert capsys.readouterr().err.partition(":")[0] == says
    assert [file.read_bytes() for file in target.parent.iterdir()] == ([] if says else [WEIGHTS])

from PIL import Image, ImageOps
from support import ROOT, python

EXAMPLES = ROOT / "examples"


def test_flip_photo_writes_the_mirror_image(tmp_path):
    photo = EXAMPLES / "photos/chelsea.jpg"
    assert "stock" in python(EXAMPLES / "flip_photo.py", photo, tmp_path / "out.png").stdout
    with Image.open(tmp_path / "out.png") as result, Image.open(photo) as original:
        assert result.tobytes() == ImageOps.mirror(original).tobytes()

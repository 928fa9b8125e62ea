import numpy as np
import pytest
from PIL import Image

import mien

GREY = np.add.outer(np.arange(12) * 10, np.arange(16) * 5).astype(np.uint8)


def test_every_mode_size_and_orientation_gives_the_same_picture(tmp_path):
    for name in ("cats", "dogs"):
        (tmp_path / name).mkdir()
    picture, exif = Image.fromarray(GREY), Image.Exif()
    for mode in ("L", "RGB", "RGBA", "P"):
        picture.convert(mode).save(tmp_path / "cats" / f"{mode}.PNG")
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "dogs" / "deep.png")
    Image.fromarray(GREY.astype(np.float32) / 255).save(tmp_path / "dogs" / "float.tif")
    picture.resize((64, 48), Image.Resampling.NEAREST).save(tmp_path / "dogs" / "large.bmp")
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "dogs" / "turned.jpg", exif=exif, quality=100)
    found = mien.read_images(tmp_path)
    assert found.labels == ["cats"] * 4 + ["dogs"] * 4
    np.testing.assert_allclose(found.images, np.broadcast_to(GREY[..., None], (8, 12, 16, 1)), atol=3)
    (tmp_path / "dogs" / "broken.png").write_bytes((tmp_path / "dogs" / "deep.png").read_bytes()[:60])
    with pytest.raises(mien.InputError, match=r"broken.png cannot be read"):
        mien.read_images(tmp_path)


def test_cifar_binaries(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    np.c_[np.uint8([1, 0]), images.transpose(0, 3, 1, 2).reshape(2, -1)].tofile(tmp_path / "data_batch_1.bin")
    (tmp_path / "test_batch.bin").write_bytes(b"short")
    (tmp_path / "batches.meta.txt").write_text("airplane\nautomobile\n\n")
    found = mien.read_images(tmp_path)
    assert found.labels == ["automobile", "airplane"] and (found.images == images).all()
    with pytest.raises(mien.InputError, match=r"test_batch.bin is cut off"):
        mien.read_images(tmp_path / "test_batch.bin")


def test_stl_binaries(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    images.repeat(3, 1).repeat(3, 2).transpose(0, 3, 2, 1).tofile(tmp_path / "train_X.bin")
    np.uint8([10, 1]).tofile(tmp_path / "train_y.bin")
    found = mien.read_images(tmp_path)
    assert found.labels == [9, 0] and (found.images == images).all()
    images.repeat(3, 1).repeat(3, 2).tofile(tmp_path / "unlabeled_X.bin")
    assert mien.read_images(tmp_path).labels == [9, 0, None, None]

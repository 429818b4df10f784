# Writes this folder's JPEGs with Pillow. They are of kinds that Go's encoder cannot make.
from PIL import Image

slopes = Image.new("RGB", (21, 19))
slopes.putdata([(28 + 10 * x, 30 + 11 * y, 230 - 5 * x - 5 * y) for y in range(19) for x in range(21)])
for name, picture, options in [
    ("progressive", slopes, dict(subsampling=2, progressive=True)),
    ("restarts", slopes, dict(subsampling=2, restart_marker_blocks=1)),
    ("progressive-restarts", slopes, dict(subsampling=2, progressive=True, restart_marker_rows=1)),
    ("half-width", slopes, dict(subsampling=1)),
    ("rgb", slopes, dict(subsampling=0, keep_rgb=True)),
    ("cmyk", slopes.convert("CMYK"), dict(subsampling=0)),
]:
    picture.save(name + ".jpg", quality=100, optimize=True, **options)

"""A file's kind, told from its first bytes: which reader it needs, or why it has none."""

import re

from toolwear.errors import InputError

_BINARY_KINDS = {
    rb"\x93NUMPY|PK\x03\x04|PK\x05\x06": ("numpy_files", "NumPy"),
    rb"PAR1": ("parquet", "Parquet"),
    rb"TDSm": ("tdms", "TDMS"),
    rb"MATLAB 7\.3": ("hdf5", "MATLAB"),
    rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n": ("hdf5", "HDF5"),
    rb"MATLAB 5|.{124}(\x00\x01IM|\x01\x00MI)": ("matlab", "MATLAB"),
    rb"(RIFF|RIFX|RF64).{4}WAVE|fLaC": ("wav", "sound"),
    # MATLAB 4 has no signature, but begins with five small integers and a name, in either byte order.
    rb".\0{3}.{8}[\0\x01]\0{3}.\0{3}[A-Za-z]|\0\0[\x03\x04].{9}\0{3}[\0\x01]\0{3}.[A-Za-z]": ("matlab", "MATLAB"),
}
"""How a file begins, the module that reads it, and the name of its kind."""
ITEM_LOG = (
    "a log of names and values, not a column a channel. Cut it into passes with `toolwear split`, "
    "or export a column a channel"
)
_AS_CSV = "which is not read. Export the samples as CSV"
_REFUSED = {
    rb"TDSh": "the index of a TDMS file. Name the .tdms file beside it",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded. Save it as .npy",
    rb"BZh9|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc|Rar!|.{257}ustar[\0 ]": "packed in another way than gzip. Unpack it",
    rb"\xd0\xcf\x11\xe0": "an Office document. Save the samples as CSV",
    rb"%PDF|\x89PNG|\xff\xd8\xff|GIF8": "a picture or a PDF. Export the samples themselves",
    rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf1-\xfb]|OggS|.{4}ftyp|FORM.{4}AIF|RIFF|riff\x2e|caff\0|\x1a\x45\xdf\xa3": (
        "sound or video in a format that is not read, such as MP3. Save it as WAV"
    ),
    rb"\s*-1\s*\n\s*(15|18|58b?|151|164|1858|2411)\s": f"a Universal File (UFF), {_AS_CSV}",
    rb"MDF {5}|UnFinMF ": f"an ASAM MDF file, {_AS_CSV}",
    rb"\|CF,": f"an imc FAMOS file, {_AS_CSV}",
    rb"MULTI_STREAM_FILE": f"a Dewesoft file, {_AS_CSV}",
    rb"CDF[\x01\x02\x05]": f"a netCDF 3 file, {_AS_CSV}",
    rb"SQLite format 3": f"an SQLite database, {_AS_CSV}",
    rb"ARROW1": "a Feather file, which is not read. Save it as Parquet",
    rb"# Created by Octave": "Octave's text format. Save it with `save -v7`",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
    rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\[]|<\?xml|<!DOCTYPE|<html)": "JSON, XML or a web page. Export the samples as CSV",
    # MTConnect's SHDR: a time, then names and values between bars.
    rb"([^\n]*+\n){0,20}\d{4}-\d\d-\d\dT[\d:.]+Z?\|(?!UNAVAILABLE)[A-Za-z_@][^|\n]{3,}\|": ITEM_LOG,
    rb"(?!\xff\xfe|\xfe\xff|\0\0\xfe\xff)(?=[^\0]{0,1023}+\0)[^\x01-\x08]*+[\x01-\x08]": (
        "no signal file of a known kind. Export it as CSV, TDMS, WAV, MATLAB, HDF5 or Parquet"
    ),
}
SIGNATURE_BYTES = 4096


def kind_of_file(start: bytes) -> tuple[str | None, str]:
    """The module that reads a binary file, or None for text, and the name of the kind."""
    if len(start) < SIGNATURE_BYTES and not start.removeprefix(b"\xef\xbb\xbf").strip():
        raise InputError("it is empty. Export it again.")
    for signature, kind in _BINARY_KINDS.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    for signature, cause in _REFUSED.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"it is {cause}.")
    return None, "text"

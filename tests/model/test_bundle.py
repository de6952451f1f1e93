import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.model.playing import answers, milled, observed
from toolwear.assessment.graph import local_graph
from toolwear.assessment.methods import explain_methods
from toolwear.errors import BundleError
from toolwear.models.bundle import pack, unpack
from toolwear.models.model import open_model


def rewritten(bundle, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(bundle)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return stream.getvalue()


def test_a_bundle_reads_back_to_the_same_bytes(milling_bundle):
    bundle = unpack(milling_bundle)
    assert pack(unpack(pack(bundle))) == pack(bundle)
    assert bundle.estimator.inputs.followed.logged.dtype == bool


def test_damage_anywhere_is_refused_or_harmless(milling_bundle):
    whole, refused = pack(unpack(milling_bundle)), 0
    for at in np.random.default_rng(0).integers(len(milling_bundle), size=60):
        try:
            read = unpack(milling_bundle[:at] + bytes([milling_bundle[at] ^ 255]) + milling_bundle[at + 1 :])
        except BundleError:
            refused += 1
        else:
            assert pack(read) == whole
    assert refused > 40
    with pytest.raises(BundleError, match="damaged"):
        open_model(milling_bundle[:-200])


def test_a_bundle_of_format_1_estimates_what_it_did_when_it_was_written():
    with zipfile.ZipFile(Path(__file__).parents[1] / "service/fixtures/simulated-store-1.zip") as store:
        model = open_model(store.read("archive/models/demo-milling-f9a6bdbe0c.zip"))
    given = answers(model, observed(model, milled()))[::5]
    assert [each["wear_um"]["estimate"] for each in given] == pytest.approx([99.9, 208.3, 552.3], abs=0.11)
    assert [each["wear_um"]["high"] for each in given] == pytest.approx([156.6, 290.1, 713.4], abs=0.11)
    assert [each["next_pass"]["wear_um"]["estimate"] for each in given] == pytest.approx([121.5, 244, 617.1], abs=0.11)


def test_a_bundle_of_format_2_estimates_what_it_did_when_it_was_written():
    """It holds a member of each kind, and the CNN with half of the next pass's increment."""
    model = open_model((Path(__file__).parent / "fixtures/simulated-bundle-2.zip").read_bytes())
    given = answers(model, seen := observed(model, milled()))[::5]
    assert [each["wear_um"]["estimate"] for each in given] == pytest.approx([102.5, 208.8, 494.7], abs=0.11)
    assert [each["wear_um"]["high"] for each in given] == pytest.approx([254.1, 388.4, 764.0], abs=0.11)
    ahead_um = [each["next_pass"]["wear_um"]["estimate"] for each in given]
    assert ahead_um == pytest.approx([130.8, 266.0, 538.6], abs=0.11)
    methods = explain_methods(local_graph(model), model, seen, lambda number: None)
    assert methods == {"rnn": None, "classifiers": {}, "forecast": None}


def test_a_newer_format_is_refused_with_the_remedy(milling_bundle):
    def newer(name, content):
        return json.dumps(json.loads(content) | {"format_version": 99}) if name == "manifest.json" else content

    with pytest.raises(BundleError, match=r"format version 99.*Upgrade toolwear"):
        open_model(rewritten(milling_bundle, newer))


def test_a_pickled_array_is_never_loaded(milling_bundle):
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    with pytest.raises(BundleError, match="allow_pickle"):
        open_model(rewritten(milling_bundle, lambda name, content: pickled.getvalue() if ".npy" in name else content))

import re

import pytest

import yolokit
from tests.support.models import SMALL_CFG, conv, head, net
from yolokit.core.boxes import Size
from yolokit.formats import architectures
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.darknet import read_bare_cfg
from yolokit.formats.translate import translate_cfg


@pytest.mark.parametrize("name", ["yolov3", "yolov3-tiny", "yolov3-spp"])
def test_built_in_networks_have_the_official_graph(shared, name):
    official = read_bare_cfg(shared / "cfg" / "alexeyab" / f"{name}.cfg")
    built = translate_cfg(getattr(architectures, name.replace("-", "_"))())
    assert (built.graph, built.size) == (official.graph, official.size)


def test_built_in_yolov3_for_any_class_count():
    assert translate_cfg(architectures.yolov3()).graph.stored_values() * 4 + 20 == 248_007_048
    graph = translate_cfg(architectures.yolov3(7)).graph
    assert (graph.classes, len(graph.priors(Size(416, 416)))) == (7, 10_647)


@pytest.mark.parametrize(
    ("name", "size"),
    {
        "yolov2": 203_934_264, "yolov2-tiny": 44_948_600, "yolov3-tiny-prn": 19_759_052,
        "yolov4": 257_717_640, "yolov4-csp": 211_944_840, "yolov4x-mish": 399_388_168,
        "yolov7-tiny": 24_967_560, "enet-coco": 19_233_100,
    }.items(),
)  # fmt: skip
def test_published_file_sizes(shared, caplog, name, size):
    graph = read_bare_cfg(shared / "cfg" / "alexeyab" / f"{name}.cfg").graph
    assert graph.stored_values() * 4 + 20 == size
    assert not caplog.records


def test_the_last_head_chooses_nms_and_net_chooses_letterbox(shared):
    model = read_bare_cfg(shared / "cfg" / "alexeyab" / "yolov4-csp.cfg")
    assert (model.graph.nms_beta, model.preprocessing.resize) == (0.6, "letterbox")


@pytest.mark.parametrize(
    ("name", "culprit"), [("darknet53", "[softmax]"), ("yolov1", "[detection]")]
)
def test_other_kinds_of_network_are_refused_by_name(shared, name, culprit):
    with pytest.raises(yolokit.YolokitError, match=re.escape(culprit)):
        yolokit.info(shared / "cfg" / "pjreddie" / f"{name}.cfg")


@pytest.mark.parametrize(
    "saved",
    [
        SMALL_CFG.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL_CFG.replace("\n", "  # 注释\n").encode("gbk"),
        SMALL_CFG.replace("=", "\t= ").encode("utf-16"),
        SMALL_CFG.replace("[convolutional]", "[conv]").replace("[net]", "; x\n[network]").encode(),
        SMALL_CFG.replace("filters=8\n", "filters=8.9\nfilters=99\n").encode(),
    ],
)
def test_a_cfg_as_people_save_it(tmp_path, saved):
    (tmp_path / "x.cfg").write_bytes(saved)
    assert read_bare_cfg(tmp_path / "x.cfg").graph == translate_cfg(SMALL_CFG).graph


@pytest.mark.parametrize(
    ("layers", "culprit", "message"),
    [
        (head().replace("filters=16", "filters=255"), "filters=255", "Set filters=16"),
        ("[reorg3d]\n" + head(), "[reorg3d]", r"\[reorg3d\]"),
        (conv(4, activation="gelu") + head(), "activation=gelu", "gelu"),
        (conv(4, more="antialiasing=1") + head(), "antialiasing=1", "antialiasing"),
        (conv(4, more="share_index=0") + head(), "share_index=0", "share_index"),
        (conv(4) + "[shortcut]\nfrom=-1\nweights_type=per_channel\n" + head(), "weights_type=per_channel", "weights_type"),
        (head(more="nms_kind=cornersnms"), "nms_kind=cornersnms", "cornersnms"),
        (head(more="new_coords=1"), "new_coords=1", "logistic"),
        (head("3,4"), "mask=3,4", "anchors 3 to 4 of 4"),
        (conv(2_000_000_000) + head(), "filters=2000000000", "outside"),
        (conv("many") + head(), "filters=many", "needs a number"),
        ("[route]\nlayers=7\n" + head(), "layers=7", "earlier layer"),
        (conv(4) + conv(4, stride=2) + "[route]\nlayers=0,1\n" + head(), "[route]", "96x64 and 48x32"),
        (conv(4, more="groups=2") + head(), "groups=2", "does not divide"),
        ("stray words\n" + head(), "stray words", "key=value"),
    ],
)  # fmt: skip
def test_faults_name_their_line(layers, culprit, message):
    text = net() + layers
    with pytest.raises(yolokit.YolokitError, match=message) as raised:
        translate_cfg(text, "x.cfg")
    assert str(raised.value).startswith(f"x.cfg:{text.splitlines().index(culprit) + 1}: ")


@pytest.mark.parametrize("key", ["width", "channels"])
def test_a_missing_option_is_named(key):
    with pytest.raises(yolokit.YolokitError, match=rf"\[net\] has no {key}"):
        translate_cfg(SMALL_CFG.replace(key, key.upper()))


def test_too_many_candidates_are_refused(tmp_path):
    (tmp_path / "x.cfg").write_text(net(4096, 4096) + head())
    with pytest.raises(yolokit.YolokitError, match="over 20,000,000 candidate boxes"):
        yolokit.info(tmp_path / "x.cfg")


def test_a_misspelt_option_is_named(caplog):
    translate_cfg(net() + conv(4, more="strid=2") + head())
    assert "'strid'" in caplog.text


def test_editing_changes_and_adds_options_only():
    edited = edit_cfg("# mine\n" + SMALL_CFG, {-1: {"width": 128, "letter_box": 1}})
    assert edited == "# mine\n" + SMALL_CFG.replace(
        "[net]\nwidth=96", "[net]\nletter_box=1\nwidth=128"
    )

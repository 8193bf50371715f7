"""The cfg options that the translation does not read: harmless ones and unsupported ones."""

import logging

from yolokit.formats.cfg import Section

log = logging.getLogger(__name__)

# Darknet computes something else when one of these is not zero.
_UNSUPPORTED = frozenset(
    """
    antialiasing background binary bin_output coordconv deform dontload dontloadscales extra
    flatten log map maxpool_depth numload reverse rotate share_index sqrt stretch stretch_sway
    sway tanh tree weights_normalization weights_type xnor
    """.split()  # noqa: SIM905
)
_NO_EFFECT_ON_DETECTION = frozenset(
    """
    absolute assisted_excitation beta_nms bias_match burnin_update class_scale classfix
    clip cls_normalizer coord_scale counters_per_class delta_normalizer dont_update dontsave
    dropblock dropblock_size_abs dropblock_size_rel focal_loss grad_centr ignore_thresh iou_loss
    iou_normalizer iou_thresh iou_thresh_kind jitter label_smooth_eps learning_rate mask_scale
    max max_delta nms_threshold noobject_scale obj_normalizer object_scale objectness_smooth
    onlyforward out_channels pad probability random rescore resize show_details smooth
    stopbackward thresh train_only_bn truth_thresh uc_normalizer
    """.split()  # noqa: SIM905
)
# [net] options that people paste below a head; Darknet reads them only in [net].
_MISPLACED = frozenset(
    """
    angle batch burn_in channels decay exposure height hue max_batches momentum policy
    saturation scales steps subdivisions width
    """.split()  # noqa: SIM905
)


def refuse_unsupported(section: Section) -> None:
    """Raise if a layer switches on something that is not implemented."""
    for key, (value, _) in section.options.items():
        is_off = value in ("none", "") or (value == "0" and key != "share_index")
        if key in _UNSUPPORTED and not is_off:
            cause = f"[{section.kind}] option {key}={value} is not supported"
            raise section.error(cause, "Run this model with Darknet itself", key)


def warn_of_unknown(section: Section) -> None:
    """Name the options of a translated layer that mean nothing here, such as misspelt ones."""
    known = section.asked | _UNSUPPORTED | _NO_EFFECT_ON_DETECTION | _MISPLACED
    for key in section.options:
        if key not in known:
            cause = f"[{section.kind}] has no option {key[:40]!r}, so it is ignored"
            log.warning("%s", section.error(cause, "Check its spelling", key))

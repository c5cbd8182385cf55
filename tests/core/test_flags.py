"""No text passes for true."""

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError


def text_of(task):
    return lambda **flags: fashionsim.make(task).reset().to_text(**flags)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (fashionsim.make_batch, "autoreset"),
        (fashionsim.make_batch, "copy"),
        (lambda autoreset: setattr(fashionsim.make_batch(), "autoreset", autoreset), "autoreset"),
        (fashionsim.make_vec, "copy"),
        (fashionsim.GymEnv, "copy"),
        (fashionsim.make_vec, "params"),
        (fashionsim.compare, "trace"),
        (fashionsim.train, "test"),
        (fashionsim.train, "all_dates"),
        (fashionsim.RemoteEnv, "held_out"),
        *((text_of(task), "catalog") for task in ("easy", "supermarket", "kirana", "full_store_audit")),
    ],
)
def test_text_is_refused(call, name):
    with pytest.raises(InputError, match="'False'"):
        call(**{name: "False"})


@pytest.mark.parametrize(("task", "name"), [("easy", "bundle"), ("supermarket", "sees_lost_sales")])
def test_a_setting_in_text_is_read_for_what_it_says(task, name):
    def setting(text):
        return getattr(fashionsim.make_batch(task, **{name: text}).params, name)[0]

    assert (setting("False"), setting("True")) == (False, True)
    with pytest.raises(InputError, match=name):
        setting("maybe")


@pytest.mark.parametrize("value", [np.True_, np.False_, np.array(True), np.int64(0), 1, None])
def test_what_is_plainly_true_or_false_will_do(value):
    assert fashionsim.make_batch("easy", autoreset=value).autoreset is bool(value)

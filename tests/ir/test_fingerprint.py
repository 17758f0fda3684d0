import hashlib
import random
from dataclasses import replace

import pytest

from cinncache.ir.computation import normalise
from cinncache.ir.groups import parse_group
from tests.groups import Style, chain, change, print_group, random_group

KINDS = ["dtype", "shape", "attribute", "wiring", "ops"]


def fingerprint(text):
    return normalise(parse_group(text)).fingerprint()


def random_style(rng):
    return Style(
        form=rng.choice(["G2", "G3"]),
        old=rng.random() < 0.5,
        first_id=rng.choice([None, rng.randrange(999)]),
        symbol_offset=rng.randrange(12),
        bookkeeping=rng.choice(
            ["stop_gradient:[false]", 'struct_name:"/Net/S7/"', 'comp_op_name:"pd_op.gelu"']
        ),
        block_arguments=rng.random() < 0.5,
        annotate_static=rng.random() < 0.5,
    )


def test_fingerprint_is_the_digest_of_the_documented_text():
    text = "in0: f32[S0, 768]\nin1: f32[S0, 768]\n%0 = pd_op.exp(in0) : f32[S0, 768]\n"
    text += "%1 = pd_op.add(%0, in1) : f32[S0, 768]\nreturn %1"
    expected = "fp1-" + hashlib.sha256(text.encode()).hexdigest()[:16]
    assert fingerprint(print_group(chain("exp", "add"))) == expected == "fp1-f02081368aadf445"


@pytest.mark.parametrize(
    ("group", "pinned"),
    [
        (chain("reduce_sum", "scale", "divide", dims=("S0", "S1", 64)), "fp1-a519dcedca23effa"),
        (chain("reduce_sum", "subtract", dims=(8, 64), dtype="bf16"), "fp1-5a4c1c79e69c43c8"),
    ],
)
def test_released_fingerprints_never_change(group, pinned):
    assert fingerprint(print_group(group)) == pinned


@pytest.mark.parametrize("seed", range(100))
def test_fingerprint_ignores_form_spelling_ids_numbering_and_bookkeeping(seed):
    rng = random.Random(seed)
    group = random_group(rng)
    assert fingerprint(print_group(group, random_style(rng))) == fingerprint(print_group(group))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(20))
def test_fingerprint_notices_any_other_change(seed, kind):
    rng = random.Random(seed)
    group, style = random_group(rng), replace(random_style(rng), form="G3")
    assert fingerprint(print_group(change(rng, group, kind), style)) != fingerprint(print_group(group, style))


def test_two_symbols_are_not_one():
    assert fingerprint(print_group(chain("exp", dims=("S0", "S0")))) != fingerprint(
        print_group(chain("exp", dims=("S0", "S1")))
    )


def test_outputs_are_taken_in_op_order():
    text = print_group(replace(chain("exp", "add"), extra_outputs=(2,)))
    shuffled = normalise(parse_group(text.replace("\n%2 %3 \n", "\n%3 %2 \n")))
    assert shuffled.lines()[-1] == "return %0, %1"
    assert shuffled.fingerprint() == fingerprint(text) != shuffled.ordered_fingerprint()


def test_old_names_of_reduce_attributes_are_a_spelling():
    text = print_group(chain("reduce_sum", dims=(8, 4)))
    assert fingerprint(text.replace("{axis:", "{dim:").replace("keepdim", "keep_dim")) == fingerprint(text)


def test_ranks_share_a_fingerprint_although_their_device_numbers_differ():
    text = '(%0) = "pd_op.full" () {place:Place(gpu:0),value:1} : () -> tensor<1xf32>'
    assert (
        fingerprint(text.replace("gpu:0", "gpu:3"))
        == fingerprint(text)
        != fingerprint(text.replace("gpu:0", "cpu"))
    )

"""Every note can say itself, whatever its fields hold."""

from itertools import product
from typing import Literal, get_args, get_origin

import msgspec
import pytest

from sureline.language import languages, speaking
from sureline.notes import Departure, Note, Routine
from sureline.storage.codec import kinds_of_note

PLAIN = {str: ["poisson"], bool: [False, True], int: [1, 3], float: [0.5], type(None): [None], dict: [{"a": 1.0}]}


def examples(kind):
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in PLAIN or origin is Literal:
        return PLAIN.get(origin, parts)
    if origin is tuple:
        return [tuple(examples(parts[0] if each is ... else each)[0] for each in parts)]
    if parts:  # a union
        return [each for part in parts for each in examples(part)]
    return [kind(*values) for values in product(*(examples(each.type) for each in msgspec.structs.fields(kind)))]


@pytest.mark.parametrize("kind", [each for each in kinds_of_note() if each not in (Note, Departure, Routine)])
def test_a_note_has_every_field_that_its_sentences_name(kind):
    for note, language in product(examples(kind), languages()):
        with speaking(language):
            assert not {"{", "}"} & set(text := str(note)), text

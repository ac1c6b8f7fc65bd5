"""English and programming words that are so common that sharing one says little about a text.

A few dozen entries cannot show which words are common, so this list stands in for a larger sample.
"""

from __future__ import annotations

_EVERYDAY = """
able above across actually again against ago ahead allow almost alone along already alright always
among amount another anymore anyone anything anyway anywhere apart appear apply area aren around ask
assume available avoid away back bad based basic basically because become begin behind believe below
best better between big bit blue bottom break brief bring broke broken came cannot care careful
carry case cause certain chance choose clean clear close come common complete confirm consider
contain continue cool correct couldn couple course cover current cut day deal decide depend describe
detail didn difference different direct discuss doesn don done double down drop due each earlier
early easy either else empty end enough ensure entire especially etc even ever every everyone
everything everywhere exact example except exist expect explain extra fact fair far fast feel few
figure fill final find fine finish first fit focus follow forget forward found free fresh front full
further future gave general get give given go goes gone good got grab great green guess guy half
hand happen hard hasn haven hear hello help here hey high hit hmm hold hope hour however idea
important improve include increase indeed inside instead interest isn itself just keep kept kind
knew know large last late later latest lead learn least leave left less let level like likely little
live ll lol long look lose lost lot low made main major make manner matter may maybe mean meant
mention middle mind minor minute miss moment month more most move must myself near necessary need
neither never new next nice no nobody non none nope nor normal not note nothing notice now number
obvious off often oh ok okay old once one only onto oops open order original other otherwise out
outside over own part particular pass past people per perfect perhaps person pick piece place plain
plan please pls plus point possible prefer present pretty previous probably problem proceed proper
provide purpose put question quick quite rather reach read ready real really reason recent red
reduce relate relevant remain remember rest result right room round safe said same saw say second
see seem seen sense sent separate several shall short shouldn show side similar simple simply since
single slight slow small somehow someone something sometimes somewhere soon sorry sound speak
special specific start stay step still stop straight stuff suggest summarise summarize summary sure
take talk team tell thank thing think third though thought three through thx tidy time tiny today
together told tomorrow too took top total toward tried try turn twice two under understand unless
until up upon us use useful usual very via wait walk want wasn way week weird well went whatever
whenever whether whole within without won wonder word work worth wouldn wrong yeah year yep yes
yesterday yet
"""
_PROGRAMMING = """
access action add adjust app application approach argument array behavior behaviour block branch bug
build button call change check class cleanup click code codebase command comment commit component
condition config configuration content copy count create data debug default define delete dev dir
directory disable display doc docstring document documentation edit enable endpoint entry err error
execute exit fail failure false feature field file fix folder function generate handle handler
helper id implement implementation index info information init input instance issue item js key line
link list load local logic loop main md merge message method mode modify module name null object
option output package page param parameter path pr print process program project property pull push
py readme redo refactor reference remove rename replace repo repository request require respond
response return revert review rewrite run save screen script section select send service set setting
setup source split src state status string structure style support switch system task test text tool
true ts tsx tweak type typo undo unit unused update upgrade user util value variable verify version
view warn warning write written
"""
_WORDS = frozenset([*_EVERYDAY.split(), *_PROGRAMMING.split()])
_ENDINGS = (
    ("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""),
    ("ing", "e"), ("ly", ""), ("est", ""),
)  # fmt: skip


def is_common(word: str) -> bool:
    """`word` is in lower case, and may have an ending."""
    if word in _WORDS or (word.isascii() and len(word) < 2) or (word.isdecimal() and len(word) < 3):
        return True
    bases = [word[: -len(ending)] + added for ending, added in _ENDINGS if word.endswith(ending)]
    undoubled = [base[:-1] for base in bases if base[-2:-1] == base[-1:]]  # As in "running".
    return len(word) > 3 and not _WORDS.isdisjoint([*bases, *undoubled])


def key_terms(text: str) -> set[str]:
    """The stems of a text's uncommon words or, if it has none, of all its words."""
    from tierkeep.memory import similarity
    from tierkeep.memory.search import tokenizer

    words = tokenizer.content_words(text)
    return similarity.terms(" ".join([word for word in words if not is_common(word)] or words))

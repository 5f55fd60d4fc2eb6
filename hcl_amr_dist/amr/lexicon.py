"""English words whose AMR label has a different spelling."""

import re
from collections import defaultdict

_MONTH_NAMES = "january february march april may june july august september october november december"
_STOP_WORD_LIST = """
a an as at be been by for from had has in into is it its of on than that the their them then there these they
this those thus to was were which with within
"""
MONTHS = {str(number): month for number, month in enumerate(_MONTH_NAMES.split(), 1)}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DATE_ROLES = (":year", ":month", ":day")
STOP_WORDS = frozenset(_STOP_WORD_LIST.split())

# The adjectives and short names that do not start as their country's name does.
DEMONYM_COUNTRIES = {
    "american": "united states",
    "americans": "united states",
    "british": "united kingdom",
    "danish": "denmark",
    "dutch": "netherlands",
    "filipino": "philippines",
    "french": "france",
    "german": "germany",
    "greek": "greece",
    "irish": "ireland",
    "swiss": "switzerland",
    "thai": "thailand",
    "usa": "united states",
    "welsh": "wales",
}

# Each entry is a label followed by the words that express it.
_LEXICON = """
- not nt no never without neither nor none non nothing nobody cannot lack
i me my mine myself; we us our ours ourselves; you your yours yourself yourselves
he him his himself; she her hers herself; it its itself; they them their theirs themselves
this these; that those; amr-unknown what who whom which where when why how
possible can could may might cannot ca able perhaps maybe; obligate must have had; recommend should ought
contrast but however whereas while yet
have-concession although though despite nevertheless however
cause because since so thus therefore due hence why; infer thus therefore
include among; and furthermore moreover; or either; percentage-entity % percent; person people; slash or
good better best; well better best; bad worse worst; little less least; many more most
child children; man men; woman women; foot feet; tooth teeth; mouse mice; life lives; leaf leaves
hour h hr hrs; minute min; second sec; day d; micromolar μm um; nanomolar nm; millimolar mm; dollar usd
ordinal-entity first second third; figure fig figs; vitro invitro; mean ie; exemplify example eg instance
affect effect effects; equal same; resemble like similar similarly
become became; begin began begun; bind bound; bite bit; break broke broken; bring brought; build built
buy bought; catch caught; choose chose; come came; die dead death dying; do did done does; draw drew
drink drank drunk; drive drove; eat ate; fall fell; feed fed; feel felt; fight fought; find found
fly flew flown flight; forget forgot; get got; give gave; go went gone goes; grow grew; have has had
hear heard; hide hid; hold held; keep kept; know knew; lay laid; lead led; leave left; lie lay lying
light lit; live life; lose lost loss; make made; meet met; pay paid; ride rode; ring rang; rise rose
run ran; say said; see saw seen; seek sought; sell sold sale; send sent; shake shook; shine shone
shoot shot; sing sang sung song; sit sat; sleep slept; speak spoke spoken speech; spend spent
stand stood; steal stole; strike struck; swim swam; take took; teach taught; tell told; think thought
throw threw; wake woke; wear wore worn; weep wept; win won; write wrote; use using usage
0 zero; 1 one first once single; 2 two second twice; 3 three third; 4 four fourth; 5 five fifth; 6 six sixth
7 seven seventh; 8 eight eighth; 9 nine ninth; 10 ten tenth; 11 eleven; 12 twelve dozen; 13 thirteen
14 fourteen; 15 fifteen; 16 sixteen; 17 seventeen; 18 eighteen; 19 nineteen; 20 twenty; 30 thirty
40 forty; 50 fifty; 60 sixty; 70 seventy; 80 eighty; 90 ninety; 100 hundred; 1000 thousand
1000000 million; 1000000000 billion
"""

_LABELS_BY_WORD: dict[str, list[str]] = defaultdict(list)
for _label, *_words in map(str.split, re.split("[;\n]", _LEXICON.strip())):
    for _word in _words:
        _LABELS_BY_WORD[_word].append(_label)


def get_candidate_labels(word: str) -> list[str]:
    """Return the labels, without sense suffix, that a lower-case word may express.

    >>> get_candidate_labels("went"), get_candidate_labels("unhappy"), get_candidate_labels("21st")
    (['go'], ['-', 'happy'], ['21'])
    """
    labels = _LABELS_BY_WORD.get(word, [])
    negation = re.fullmatch(r"(?:un|non|i[nmr](?=\w+(?:ble|ent|tive|te)(?:ly)?$))(\w{4,})|(\w{3,})less", word)
    if negation:
        return [*labels, "-", negation[1] or negation[2]]
    number = re.fullmatch(r"(\d+)[^\W\d]+", word)
    if number:
        return [*labels, number[1]]
    return labels

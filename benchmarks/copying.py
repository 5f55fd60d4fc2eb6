"""The accuracy with which names, numbers and dates are copied from the sentence.

    python benchmarks/copying.py [--show] [--model MODEL]

The sentences are seeded instances of the templates below, with names that no open training corpus has.
"""

import argparse
import calendar
import random
from collections.abc import Iterator

from hcl_amr_dist import Parser
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

GIVEN_NAMES = (
    "Ngozi Siobhán Tadeusz Xiuying Oluwaseun Ragnhild Thiago Yevgenia Anirudh Zoë Kwabena Dagny Ilse Tomás"
)
FAMILY_NAMES = (
    "Okonkwo Wiśniewski Kurosaki Featherstone Abdullayev Þórsson Quispe Haugland Mbeki-Ward O'Dwyer Çelik"
)
PLACES = (
    "Ouagadougou,Tromsø,Llandudno,Antananarivo,Gdańsk,Thiruvananthapuram,Port Moresby,Saskatoon,Bandar Abbas,"
    "Chichicastenango,Wagga Wagga,Ystad,Timișoara,Kuala Terengganu"
)
COMPANIES = (
    "Zyntrix,Novalume Labs,Brightwater Mining,QXR,Helioflex,Kestrel Freight,Ondura,Vantex Systems,B2Grid"
)
TEMPLATES = {
    "names": [
        "Could you forward this invoice to {person}?",
        "Nobody at {firm} answered my letter.",
        "The flight to {place} has been delayed again.",
        "{person} resigned after {firm} lost the contract.",
        "My cousin {given} teaches chemistry in {place}.",
        "We hired {person} because the old cook retired.",
        "Ask {given} whether the shop is open.",
    ],
    "numbers": [
        "Our server rejected {count} requests overnight.",
        "The city owes {large} euros to its suppliers.",
        "Add {decimal} liters of water to the tank.",
        "Each of the {small} classes planted {count} trees.",
        "The video was watched by {large} viewers.",
        "The cable is {decimal} meters long.",
    ],
    "dates": [
        "My passport expires on {day}.",
        "The company went bankrupt in {month}.",
        "Please return the keys before {day}.",
        "The concert on {day} was cancelled.",
        "Until {month}, nobody used the tunnel.",
    ],
}
Literal = tuple[str, ...] | str | frozenset[tuple[str, str]]


def sample_slot(slot: str, rng: random.Random) -> tuple[str, Literal]:
    """Return the slot's text and the expected literal: a name's parts, a number or a date's fields."""
    sample_integer = rng.randint
    given = rng.choice(GIVEN_NAMES.split())
    names = {
        "given": given,
        "person": f"{given} {rng.choice(FAMILY_NAMES.split())}",
        "place": rng.choice(PLACES.split(",")),
        "firm": rng.choice(COMPANIES.split(",")),
    }
    if slot in names:
        return names[slot], tuple(names[slot].split())
    if slot in ("day", "month"):
        year = sample_integer(1800, 2040)
        month = sample_integer(1, 12)
        day = sample_integer(1, 28)
        name = calendar.month_name[month]
        fields = {":year": str(year), ":month": str(month)}
        if slot == "month":
            return f"{name} {year}", frozenset(fields.items())
        text = rng.choice([f"{name} {day}, {year}", f"{day} {name} {year}", f"{year}-{month:02}-{day:02}"])
        return text, frozenset((fields | {":day": str(day)}).items())
    if slot == "decimal":
        text = f"{sample_integer(0, 60)}.{sample_integer(1, 9)}"
        return text, text
    if slot == "large" and rng.random() < 0.3:
        millions = sample_integer(2, 90)
        return f"{millions} million", f"{millions}000000"
    number = sample_integer(*{"small": (2, 60), "count": (100, 9999), "large": (10_000, 5_000_000)}[slot])
    return rng.choice([f"{number:,}", str(number)]), str(number)


def iterate_literals(graph: Graph) -> Iterator[Literal]:
    for concept, branches in graph.nodes.values():
        if concept == "name":
            yield tuple(part.strip('"') for _, part in sorted(branches))
        elif concept == "date-entity":
            yield frozenset(branches)
        else:
            yield from (target for _, target in branches)


class SlotSampler(dict[str, str]):
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.expected = list[Literal]()

    def __missing__(self, slot: str) -> str:
        text, literal = sample_slot(slot, self.rng)
        self.expected.append(literal)
        return text


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("--sentences", type=int, default=100, help="of each kind")
    argument_parser.add_argument("--seed", type=int, default=0)
    argument_parser.add_argument("--show", action="store_true", help="print each sentence with an error")
    options = argument_parser.parse_args()
    parser = Parser.load(options.model)
    rng = random.Random(options.seed)
    for kind, templates in TEMPLATES.items():
        samplers = [SlotSampler(rng) for _ in range(options.sentences)]
        sentences = [
            templates[index % len(templates)].format_map(sampler) for index, sampler in enumerate(samplers)
        ]
        correct_count = 0
        for sampler, result in zip(samplers, parser.parse(sentences), strict=True):
            predicted = set(iterate_literals(result.amr))
            correct_count += sum(literal in predicted for literal in sampler.expected)
            if options.show and not predicted.issuperset(sampler.expected):
                print(result.sentence, *result.penman.split())
        total = sum(len(sampler.expected) for sampler in samplers)
        print(f"{kind}: {correct_count} of {total} exact, {correct_count / total:.0%}", flush=True)


if __name__ == "__main__":
    main()

"""Pairing of predictions with gold entries, by id or by order."""

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.sentences import normalize_sentence
from hcl_amr_dist.scoring.options import PairBy


def pair_entries(
    gold: list[Entry], predicted: list[Entry], pair_by: PairBy = "auto"
) -> tuple[list[Entry], str]:
    """Return the predictions in the order of `gold`, and the pairing method: "id" or "order"."""
    for entry in gold:
        if entry.graph is None and not entry.error:
            raise entry.build_error("the gold entry has no graph")
    gold_ids = {entry.id for entry in gold}
    predicted_by_id = {entry.id: entry for entry in predicted}
    compares_ids = pair_by == "auto" and bool((gold_ids & predicted_by_id.keys()) - {None})
    if pair_by == "id":
        for entries in (gold, predicted):
            unusable = _find_unusable_id(entries)
            if unusable:
                raise unusable.build_error(f"{unusable.name} has no unique id, which --pair-by id requires")
    is_paired_by_id = pair_by == "id" or (pair_by == "auto" and _are_ids_reliable(gold, predicted))
    if is_paired_by_id:
        unpaired_gold = [entry for entry in gold if entry.id not in predicted_by_id]
        unpaired_predictions = [entry for entry in predicted if entry.id not in gold_ids]
        ordered_predictions = [] if unpaired_gold else [predicted_by_id[entry.id] for entry in gold]
    else:
        unpaired_gold = gold[len(predicted) :]
        unpaired_predictions = predicted[len(gold) :]
        ordered_predictions = predicted

    count_suffix = ""
    if len(gold) != len(predicted):
        count_suffix = f" ({len(gold):,} gold, {len(predicted):,} predicted)"
    for gold_entry, prediction in zip(gold, ordered_predictions, strict=False):
        mismatch = _describe_mismatch(gold_entry, prediction, compares_ids)
        if mismatch:
            raise prediction.build_error(
                f"{mismatch} in {gold_entry.path}, line {gold_entry.line}{count_suffix}"
            )
    if unpaired_gold:
        advice = "" if count_suffix else "; to ignore ids, use --pair-by order"
        entry = unpaired_gold[0]
        raise entry.build_error(
            f"{entry.name} has no prediction in {predicted[-1].path}{count_suffix}{advice}"
        )
    if unpaired_predictions:
        entry = unpaired_predictions[0]
        raise entry.build_error(f"{entry.name} has no gold graph in {gold[-1].path}{count_suffix}")
    return ordered_predictions, "id" if is_paired_by_id else "order"


def _are_ids_reliable(gold: list[Entry], predicted: list[Entry]) -> bool:
    """Return whether to pair by id.

    A parser may number its own output, and those ids may coincide with gold ids by chance.
    """
    if _find_unusable_id(gold) or _find_unusable_id(predicted):
        return False
    if not all(entry.sentence or entry.error for entry in (*gold, *predicted)):
        return True
    gold_by_id = {entry.id: entry for entry in gold}
    pairs = [(gold_by_id[entry.id], entry) for entry in predicted if entry.id in gold_by_id]
    if len(pairs) == len(gold) and not any(_describe_mismatch(*pair, False) for pair in pairs):
        return True
    is_in_order = len(gold) == len(predicted) and not any(
        _describe_mismatch(*pair, False) for pair in zip(gold, predicted, strict=True)
    )
    return bool(pairs) and not is_in_order


def _find_unusable_id(entries: list[Entry]) -> Entry | None:
    """Return the first entry whose id is missing or repeated."""
    seen: set[str | None] = {None}
    for entry in entries:
        if entry.id in seen:
            return entry
        seen.add(entry.id)
    return None


def _describe_mismatch(gold: Entry, predicted: Entry, compares_ids: bool) -> str | None:
    if gold.sentence and predicted.sentence:
        if gold.sentence == predicted.sentence:
            return None
        if _collect_normalized_sentences(gold).isdisjoint(_collect_normalized_sentences(predicted)):
            return f"the sentence {predicted.sentence!r} does not match {gold.sentence!r}"
    elif compares_ids and gold.id and predicted.id and gold.id != predicted.id:
        return f"the id {predicted.id!r} does not match {gold.id!r}"
    return None


def _collect_normalized_sentences(entry: Entry) -> set[str]:
    return {normalize_sentence(entry.metadata[key]) for key in ("snt", "tok") if entry.metadata.get(key)}

"""Explains in one sentence why a model was selected."""

from hivelet.capabilities.matching import Selection

_PREFERRED = {"cheapest": "the cheapest", "fastest": "the fastest", "value": "the best value"}


def reason_for(selection: Selection, prefer: str, needs: str) -> str:
    """Returns the sentence that explains a selection. `needs` names the requirements that the models had to meet."""
    name, ranked = selection.model_name, selection.ranked
    tied = [each.model for each in ranked if each.score == selection.score]
    has_figures = {model.seconds if prefer == "fastest" else model.usd for model in tied} != {None}
    how = _PREFERRED[prefer] if has_figures else "the first, with no figure to tell them apart,"
    if len(ranked) == 1:
        return f"`{name}` is the only model that is eligible."
    if selection.score == 1:
        if len(tied) == 1:
            return f"`{name}` alone meets {needs}."
        return f"`{name}` is {how} of the {len(tied)} models that meet {needs}."
    if any(each.score > selection.score for each in ranked):
        return f"`{name}` has not been measured against {needs}, and the models that have are known to fall short."
    if len(tied) == 1:
        return f"`{name}` comes closest to {needs}."
    return f"`{name}` is {how} of the {len(tied)} models that come closest to {needs}."

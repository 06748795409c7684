"""Writes an evaluation's results in the JUnit XML format, which CI systems display."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hivelet.evaluation.results import CaseResult, Totals

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _text(text: str) -> str:
    """Shows as escapes the characters that XML cannot hold in any form."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def junit_xml(target: str, results: Sequence[CaseResult]) -> bytes:
    """Returns a report with a suite for each model, and a test for each run of a case."""
    root, repeats = Element("testsuites"), any(each.repeat > 1 for each in results)
    for model in dict.fromkeys(each.model for each in results):
        totals, title = Totals.of(results, model), f"{target}[{model}]" if model else target
        counts = {"tests": totals.total, "failures": totals.failed, "errors": totals.errors}
        suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()})
        suite.attrib |= {"name": title, "time": f"{totals.seconds:.3f}"}
        for each in (each for each in results if each.model == model):
            name = _text(f"{each.name} #{each.repeat}" if repeats else each.name)
            test = SubElement(suite, "testcase", name=name, classname=title, time=f"{each.seconds:.3f}")
            if each.outcome != "passed":
                tag = "error" if each.outcome == "error" else "failure"
                SubElement(test, tag, message=_text(each.problems[0])).text = _text("\n".join(each.problems))
            elif each.problems:
                SubElement(test, "system-out").text = _text("\n".join(each.problems))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))

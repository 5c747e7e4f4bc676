"""The alignment of generated phrases with the document, and the removal of redundant ones."""

import pytest


@pytest.mark.parametrize(
    ("text", "hypothesis", "expected"),
    [
        ("Wind Farms\nNASA tests LiDAR on wind\nfarms.", "nasa; lidar; wind farm", ["NASA", "LiDAR", "wind farms"]),
        (
            "Cells die.",
            "cells; lipopolycharide; dishwasher; bioinformatics; ontologies",
            ["Cells", "dishwasher", "bioinformatics", "ontologies"],
        ),
        ("Lipopolysaccharide binds.", "binds; lipopolysaccharide receptor", ["binds", "lipopolysaccharide receptor"]),
        (
            "Protein kinase C (PKC) acts. PKC binds.",
            "protein kinase C (PKC); PKC; protein kinase C",
            ["Protein kinase C"],
        ),
        ("COX-2, or cyclooxygenase-2 (COX-2), and 6.", "COX-2; cyclooxygenase-2 (COX-2; 6", ["COX-2"]),
        ("Tests in Ghana (WHO) ran.", "ghana; WHO", ["Ghana", "WHO"]),
        (
            "Pd(OAc)2 and protein-protein links.",
            "Pd(OAc)2; Pd(OAc; protein-protein links; data data",
            ["Pd(OAc)2", "protein-protein links"],
        ),
        (
            "The cost of living and vitamin A.",
            "cost of; the; caf\ufffd; (; vitamin A; cost living",
            ["cost of living", "vitamin A", "cost living"],
        ),
        ("HIV, HIV, HIV, HIV, HIV or hiv. Oak, Oak, Oak, Oak, Oak or oak.", "hiv; oak", ["HIV", "oak"]),
        ("AIDS needs aid. Organs need organization.", "aids; aid; organization", ["AIDS", "aid", "organization"]),
        ("Adults with type 2 diabetes have TNF-\u03b1.", "type; tf-\u03b1", ["type 2 diabetes", "TNF-\u03b1"]),
        ("Vue.js tracks Graves' disease.", "vue; gash' disease", ["Vue.js", "Graves' disease"]),
        ("Rattus rattus eats 5 mg/kg seed.", "rattus rattus; kg seed; seed; mg/kg", ["Rattus rattus", "seed"]),
        ("Divorce law changed.", "divorce; divorce law", ["Divorce law"]),
        ("Deep neural nets are nets.", "deep neural nets; neural nets; nets", ["Deep neural nets", "nets"]),
    ],
)
def test_generated_phrases_are_aligned_and_deduplicated(select_by_votes, filler_sentence, text, hypothesis, expected):
    assert select_by_votes(text + filler_sentence, [hypothesis], beams=1) == expected


def test_generated_absent_phrase_may_not_be_a_name_or_a_respelling(select_by_votes, steel_text):
    actual = select_by_votes(steel_text, ["steels; pakistan; behavior; martensiic steel; metallurgy"], beams=1)
    assert {"pakistan", "behavior", "martensiic steel", "metallurgy"}.intersection(actual) == {"metallurgy"}

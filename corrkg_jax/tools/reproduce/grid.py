"""Trains each of the paper's variants with several seeds, and decodes the test sets with each of its systems."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corrkg_jax.evaluation.gold import read_gold
from corrkg_jax.io.readers import compute_input_digest
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.storage import write_json
from corrkg_jax.tools.reproduce.tables import score_systems
from corrkg_jax.training.api import train_model
from corrkg_jax.training.config import TrainingConfig
from corrkg_jax.training.config_loading import load_config, parse_overrides

logger = logging.getLogger(__name__)

VARIANTS: dict[str, dict[str, Any]] = {
    "corrkg": {},
    "no-transport": {"ot.weight": 0},
    "uniform-masses": {"ot.masses": "uniform"},
    "no-markers": {"ot.markers": False},
}
"""The config overrides of each trained model."""

SYSTEMS = {
    "BART, greedy": ("no-transport", "greedy"),
    "BART, beams": ("no-transport", "union"),
    "CorrKG": ("corrkg", "freqfs"),
    "without transport": ("no-transport", "freqfs"),
    "uniform masses": ("uniform-masses", "freqfs"),
    "no mass on markers": ("no-markers", "freqfs"),
    "without sorting": ("corrkg", "unsorted"),
    "without filtering": ("corrkg", "unfiltered"),
    "without FreqFS": ("corrkg", "union"),
}
"""The variant and the selection method of each table row."""

_DIGEST_SUFFIX_LENGTH = 12

DecodeFile = Callable[[Path, DecodeSettings, str, Path, Path | None, bool], None]
"""Decodes a file resumably: (model_directory, settings, input_name, output_path, reuse_path, include_hypotheses)."""


@dataclass(frozen=True)
class ExperimentGrid:
    """All runs of one experiment. Completed training runs and outputs are reused."""

    config_path: Path
    overrides: Sequence[str]
    """`section.key=value` strings that apply to every run."""
    test_sets: Mapping[str, str]
    """The input name of each test set, by its label."""
    seed_count: int
    beam_count: int

    def build_config(self, variant: str, seed: int) -> TrainingConfig:
        """Return one run's config. The overrides of `variant` take precedence over `self.overrides`."""
        config = load_config(self.config_path, parse_overrides(self.overrides) | VARIANTS[variant] | {"seed": seed})
        return config.model_copy(update={"output_dir": config.output_dir / variant / f"seed-{seed}"})

    def run(self, decode_file: DecodeFile, with_bertscore: bool) -> dict[str, Any]:
        """Return the scores of every system on every test set, and write them to results.json."""
        base_config = load_config(self.config_path, parse_overrides(self.overrides))
        DecodeSettings(beams=self.beam_count)  # Validates the beam count before any training starts.
        gold_by_test_set = {test_set: read_gold(input_name) for test_set, input_name in self.test_sets.items()}
        output_paths: dict[str, dict[str, list[Path]]] = {
            test_set: {system: [] for system in SYSTEMS} for test_set in self.test_sets
        }
        for seed in range(base_config.seed, base_config.seed + self.seed_count):
            for variant in VARIANTS:
                logger.info("%s, seed %d", variant, seed)
                config = self.build_config(variant, seed)
                train_model(config)
                for test_set, input_name in self.test_sets.items():
                    for system, (system_variant, selection) in SYSTEMS.items():
                        if system_variant == variant:
                            output_path = self._decode_test_set(decode_file, config, input_name, selection)
                            output_paths[test_set][system].append(output_path)
        results = score_systems(gold_by_test_set, output_paths, with_bertscore)
        write_json(base_config.output_dir / "results.json", results)
        return results

    def _decode_test_set(
        self, decode_file: DecodeFile, config: TrainingConfig, input_name: str, selection: str
    ) -> Path:
        """Return the path of one system's predictions, and write the file if it does not exist."""
        digest = compute_input_digest(input_name)[-_DIGEST_SUFFIX_LENGTH:]
        output_path = config.output_dir / "decoded" / f"{digest}-{self.beam_count}" / f"{selection}.jsonl"
        if output_path.exists():
            return output_path
        search_options = {"beams": 1} if selection == "greedy" else {"beams": self.beam_count, "selection": selection}
        settings = DecodeSettings(paper=True, dtype=config.model.dtype, **search_options)
        # The FreqFS output includes the hypotheses, which the other selection methods reuse.
        needs_search = selection in ("greedy", "freqfs")
        reuse_path = None if needs_search else self._decode_test_set(decode_file, config, input_name, "freqfs")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        decode_file(config.output_dir / "model", settings, input_name, output_path, reuse_path, selection == "freqfs")
        return output_path

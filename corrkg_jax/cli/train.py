"""Fine-tune BART, or an adapter for it, with the transport loss."""

import argparse
from pathlib import Path

from corrkg_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, type=Path, metavar="FILE", help="a YAML config, or the name of a bundled one"
    )
    parser.add_argument("overrides", nargs="*", metavar="section.key=value", help="overrides a setting of the config")
    group = parser.add_argument_group("distributed training (start every process with the same command)")
    group.add_argument("--distributed", action="store_true", help="detect a Slurm, Open MPI or TPU pod cluster")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0, without --distributed")
    group.add_argument("--processes", type=int, metavar="N", help="the number of processes")
    group.add_argument("--process-id", type=int, metavar="I", help="this process's index, from 0")


def _initialize_cluster(options: argparse.Namespace) -> None:
    """Connect to the other training processes, if any distributed option is set."""
    cluster_arguments = options.coordinator, options.processes, options.process_id
    if not options.distributed:
        if all(argument is None for argument in cluster_arguments):
            return
        if None in cluster_arguments or not 0 <= options.process_id < options.processes:
            raise InputError("Give --coordinator, --processes and a --process-id below that, or else --distributed.")
    from corrkg_jax.runtime.sharding import initialize_distributed

    initialize_distributed(*cluster_arguments)


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.training.api import train_model
    from corrkg_jax.training.config_loading import load_config, parse_overrides

    config = load_config(options.config, parse_overrides(options.overrides))
    _initialize_cluster(options)
    train_model(config)

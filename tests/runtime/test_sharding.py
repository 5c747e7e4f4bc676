def test_distributed_training_without_cluster_fails_before_writing(run_cli, tmp_path, monkeypatch):
    def raise_missing_coordinator(*_arguments, **_options):
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr("jax.distributed.initialize", raise_missing_coordinator)
    exit_status, _, stderr = run_cli("train", "--config=quickstart", f"output_dir={tmp_path}/run", "--distributed")
    assert exit_status == 2
    assert "No cluster" in stderr
    assert not (tmp_path / "run").exists()

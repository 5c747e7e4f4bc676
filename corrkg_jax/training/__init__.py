"""Fine-tuning. `api.train_model` is the entry point, and `trainer.Trainer` connects the other modules."""

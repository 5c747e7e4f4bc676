"""The KL methods: training data (`contexts`), Gaussian embeddings (`embeddings`) and phrase scores (`scoring`)."""

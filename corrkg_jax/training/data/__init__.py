"""The input pipeline: splits, tokenization and its cache, phrase masking, and packed batches."""

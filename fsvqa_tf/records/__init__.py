"""The shard format, its writer and the tf.data pipeline."""

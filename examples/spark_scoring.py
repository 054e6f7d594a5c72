"""Adds a classifier's probabilities to a Parquet data set, with Spark. Needs pyspark and pyarrow.

python spark_scoring.py model.txt rows/ scored/

Run by `python`, it uses local mode on loopback. Under `spark-submit`, it uses the given cluster.
"""

import argparse
import os
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DoubleType, StructField, StructType

import ortcy


def score(rows: DataFrame, path: str) -> DataFrame:
    # Spark already runs a task on each core.
    model = ortcy.Predictor(path, intra_op_num_threads=1)
    names = [f"probability_{label}" for label in model.classes_]
    shared = rows.sparkSession.sparkContext.broadcast(model)

    def score_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            added = [pa.array(p, pa.float64()) for p in shared.value.predict_proba(batch).T]
            yield pa.record_batch(batch.columns + added, batch.schema.names + names)

    fields = [StructField(name, DoubleType()) for name in names]
    return rows.mapInArrow(score_batches, StructType(rows.schema.fields + fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a classifier that knows its columns' names")
    parser.add_argument("source", help="a folder of Parquet files")
    parser.add_argument("destination", help="a new folder")
    options = parser.parse_args()
    builder = SparkSession.builder
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # spark-submit sets it
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = builder.master("local[*]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        score(spark.read.parquet(options.source), options.model).write.parquet(options.destination)


if __name__ == "__main__":
    main()

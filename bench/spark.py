"""Spark: one session for the whole benchmark, so that its start is never counted."""

import os
from functools import cache
from pathlib import Path

from py4j.java_gateway import JVMView  # type: ignore[import-untyped]
from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from bench import env, measure
from bench.model import Form, Task

CONNECTOR = "org.elasticsearch.spark.sql"
KEEP_SPACES = {"ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false"}
OPTIONS = {
    "csv": {"escape": '"', **KEEP_SPACES},
    "text": {"sep": "\t", "quote": "", "nullValue": "\\N", **KEEP_SPACES},
}


@cache
def session() -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master(f"local[{env.THREADS}]")
        .config("spark.driver.memory", "2g")
        .config("spark.driver.extraJavaOptions", "-Duser.timezone=UTC")
        .config("spark.driver.extraClassPath", str(env.fetch("spark-connector") / "*"))
        .config("spark.hadoop.dfs.replication", "1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.log.level", "ERROR")
        .getOrCreate()
    )
    spark.range(1000).write.format("noop").mode("append").save()  # the first job loads most of Spark
    return spark


def jvm() -> JVMView:
    view = session().sparkContext._jvm
    assert view is not None
    return view


def url(form: Form, place: str) -> str:
    return (env.address("hdfs") if form.hdfs else "file://") + place


def search_options() -> dict[str, str]:
    """The same batch and page sizes as the ceiling's."""
    return {
        "es.nodes": env.address("es"),
        "es.nodes.wan.only": "true",
        "es.batch.size.entries": "5000",
        "es.batch.size.bytes": "10mb",
        "es.batch.write.refresh": "false",
        "es.scroll.size": "5000",
    }


def read(task: Task) -> DataFrame:
    form, shape = task.case.source, task.case.shape
    if form.format == "index":
        found = session().read.format(CONNECTOR).options(**search_options()).load(task.source)
        return found.select([found[column.name].cast(column.type) for column in shape.columns])
    reader = session().read.schema(", ".join(f"{column.name} {column.type}" for column in shape.columns))
    if shape.encoding != "UTF-8":
        reader = reader.option("encoding", shape.encoding)
    reader = reader.format(form.format.replace("text", "csv")).options(**OPTIONS.get(form.format, {}))
    return reader.load(url(form, task.source))


def write(rows: DataFrame, task: Task) -> None:
    form = task.case.target
    if form.format == "index":
        # The connector's writer of data frames does not run on Spark 4. This one stays in the JVM too.
        connector = jvm().org.elasticsearch.spark.rdd.api.java.JavaEsSpark
        connector.saveJsonToEs(rows._jdf.toJSON().javaRDD(), task.target, search_options() | {"es.mapping.id": "id"})
    else:
        writer = rows.write.format(form.format.replace("text", "csv")).options(**OPTIONS.get(form.format, {}))
        writer.option("compression", form.codec).save(url(form, task.target))


def run(task: Task) -> measure.Usage:
    try:
        return measure.in_process(jvm().java.lang.ProcessHandle.current().pid(), lambda: write(read(task), task))
    except (Py4JJavaError, PySparkException) as error:
        raise measure.ToolError(str(error)[:2000]) from error


def compress(source: Path, target: Path, codec: str) -> None:
    """Packs the lines under source into one file under target, with one of Hadoop's codecs."""
    lines = session().read.text(f"file://{source}").coalesce(1)
    lines.write.mode("overwrite").text(f"file://{target}", compression=codec)

"""The Spark that tests read tables with. testenv.Python lets any program import it."""

from pyspark.sql import SparkSession


def session(work: str, zone: str, threads: int, class_path: str = "", java_options: str = "") -> SparkSession:
    """Start Spark with a Hive catalogue in memory, and all its files in the directory work."""
    return (
        SparkSession.builder.master(f"local[{threads}]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.session.timeZone", zone)
        .config("spark.sql.warehouse.dir", f"{work}/warehouse")
        .config("spark.hadoop.hive.exec.scratchdir", f"{work}/scratch")
        .config("spark.hadoop.javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true")
        .config("spark.driver.extraClassPath", class_path)
        .config("spark.driver.extraJavaOptions", f"-Dderby.system.home={work} -Duser.timezone={zone} {java_options}")
        .enableHiveSupport()
        .getOrCreate()
    )

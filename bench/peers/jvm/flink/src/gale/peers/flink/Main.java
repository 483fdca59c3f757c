package gale.peers.flink;

import gale.peers.common.Digest;
import gale.peers.common.Event;
import gale.peers.common.Harness;
import gale.peers.common.Settings;
import java.time.Duration;
import java.util.concurrent.Future;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs a job on a local Flink cluster. The variant is heap, combiner, rocksdb, sql or sql-rocksdb. */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Harness.run(Main::run);
  }

  private static Digest run() throws Exception {
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Settings.PARALLELISM, configuration());
    if (Settings.VARIANT.startsWith("sql")) {
      SqlJobs.build(env, events(env));
    } else {
      StreamJobs.build(events(env));
    }
    JobClient job = env.executeAsync(Settings.NAME);
    job.getJobExecutionResult().whenComplete((result, failure) -> {
      if (failure != null) {
        Harness.fail(failure);
      }
    });
    Harness.awaitStop();
    // Draining flushes all that the operators hold. Only a transactional sink needs the savepoint that follows.
    Future<String> savepoint =
        job.stopWithSavepoint(true, Settings.DIR.resolve("savepoint").toUri().toString(), SavepointFormatType.NATIVE);
    if (Settings.JOB.equals("orders")) {
      savepoint.get();
    }
    return DigestWriter.awaitAll();
  }

  /** Returns the settings of the local cluster. */
  public static Configuration configuration() {
    Configuration c = new Configuration();
    c.setString("pipeline.object-reuse", "true");
    c.setString("pipeline.generic-types", "false"); // a fallback to Kryo is an error
    c.setString("restart-strategy.type", "none");
    c.setString("execution.checkpointing.interval", Settings.COMMIT_MILLIS + " ms");
    if (Settings.COMMIT_MILLIS > 1000) {
      // Otherwise the first checkpoint comes at a random time, and the clock may have to wait for a third.
      c.setString("execution.checkpointing.min-pause", Settings.COMMIT_MILLIS + " ms");
    }
    c.setString("execution.checkpointing.dir", Settings.DIR.resolve("checkpoints").toUri().toString());
    c.setString("execution.buffer-timeout.interval", Settings.LIVE ? "5 ms" : "100 ms");
    c.setString("io.tmp.dirs", Settings.DIR.toString());
    for (String server : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      c.setString(server, "127.0.0.1");
    }
    c.setString("heartbeat.timeout", "10 min"); // a full collection of a large heap is no failure
    c.setString("taskmanager.memory.managed.size", Settings.LEAN ? "64m" : "2g");
    if (Settings.LEAN) {
      c.setString("taskmanager.memory.network.min", "8m");
      c.setString("taskmanager.memory.network.max", "8m");
    }
    if (Settings.VARIANT.endsWith("rocksdb")) {
      c.setString("state.backend.type", "rocksdb");
      c.setString("execution.checkpointing.incremental", "true");
      c.setString("state.backend.rocksdb.use-bloom-filter", "true");
      c.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
    }
    return c;
  }

  private static DataStream<Event> events(StreamExecutionEnvironment env) {
    KafkaSource<Event> source = KafkaSource.<Event>builder()
        .setBootstrapServers(Settings.BROKER)
        .setTopics(Settings.TOPIC)
        .setProperties(Settings.consumer())
        .setDeserializer(new EventSchema())
        .build();
    WatermarkStrategy<Event> watermarks = switch (Settings.JOB) {
      case "words", "sum" -> WatermarkStrategy.noWatermarks();
      case "orders" -> behindBy(Settings.ORDER_DISORDER_MILLIS);
      default -> behindBy(Settings.LATENESS_MILLIS);
    };
    return env.fromSource(source, watermarks, "events").map(new Meter());
  }

  private static WatermarkStrategy<Event> behindBy(long millis) {
    return WatermarkStrategy.<Event>forBoundedOutOfOrderness(Duration.ofMillis(millis))
        .withTimestampAssigner((event, recordTime) -> event.time);
  }
}

package gale.peers.flink.nexmark;

import gale.peers.common.Settings;
import gale.peers.flink.Main;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.kafka.common.TopicPartition;

/** Builds one query's job, and runs it as a stream to the end of its input. */
final class Job {
  private static final Duration LATENESS = Duration.ofSeconds(4);

  private Job() {}

  static void execute(Request request, List<String> plannerSettings) throws Exception {
    Query query = Query.named(request.query());
    Configuration cluster = Main.configuration();
    // Only files need a last checkpoint, which publishes them.
    cluster.setString("execution.checkpointing.checkpoints-after-tasks-finish.enabled", String.valueOf(query.makesOutput()));
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(Settings.PARALLELISM, cluster);
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.getConfig()
        .set("table.local-time-zone", "UTC")
        .set("table.exec.sink.upsert-materialize", "NONE")
        .set("table.exec.mini-batch.enabled", String.valueOf(query.miniBatches()))
        .set("table.exec.mini-batch.allow-latency", "2 s")
        .set("table.exec.mini-batch.size", "50000");
    createViews(tables, query, events(env, request, query));
    for (String statement : query.setup()) {
      tables.executeSql(statement.replace("$FOLDER", request.folder()));
    }
    for (String setting : plannerSettings) {
      String[] keyAndValue = setting.split("=", 2);
      tables.getConfig().set(keyAndValue[0], keyAndValue[1]);
    }

    Table result = tables.sqlQuery(query.select());
    if (query.makesOutput()) {
      tables.createStatementSet().addInsert("output", result).attachAsDataStream();
    } else {
      tables.createStatementSet().addInsert(TableDescriptor.forConnector("result").build(), result).attachAsDataStream();
    }
    env.execute(request.query());
    if (query.makesOutput()) {
      Run.current().end();
    }
  }

  private static DataStream<RowData> events(StreamExecutionEnvironment env, Request request, Query query) {
    RowDecoder decoder = new RowDecoder(query.fields());
    KafkaSource<RowData> source = KafkaSource.<RowData>builder()
        .setBootstrapServers(Settings.BROKER)
        .setTopics(Settings.TOPIC)
        .setProperties(Settings.consumer())
        .setBounded(request.warmUp() ? after(request.events()) : OffsetsInitializer.latest())
        .setDeserializer(decoder)
        .build();
    WatermarkStrategy<RowData> watermarks = WatermarkStrategy.noWatermarks();
    if (query.hasWatermark()) {
      int time = decoder.positionOf(Field.TIME);
      watermarks = WatermarkStrategy.<RowData>forBoundedOutOfOrderness(LATENESS)
          .withTimestampAssigner((row, recordTime) -> row.getTimestamp(time, 3).getMillisecond());
    }
    DataStream<RowData> events = env.fromSource(source, watermarks, "events");
    if (request.counted() && !request.warmUp()) {
      return events.transform("linger", events.getType(), new Linger());
    }
    return events;
  }

  private static OffsetsInitializer after(long events) {
    Map<TopicPartition, Long> ends = new HashMap<>();
    for (int partition = 0; partition < Settings.PARTITIONS; partition++) {
      ends.put(new TopicPartition(Settings.TOPIC, partition), events / Settings.PARTITIONS);
    }
    return OffsetsInitializer.offsets(ends);
  }

  private static void createViews(StreamTableEnvironment tables, Query query, DataStream<RowData> events) {
    Schema.Builder schema = Schema.newBuilder();
    if (query.hasWatermark()) {
      schema.watermark(Field.TIME, "SOURCE_WATERMARK()");
    }
    tables.createTemporaryView("events", events, schema.build());
    query.fields().stream().collect(Collectors.groupingBy(Field::kind)).forEach((kind, fields) -> {
      String columns = fields.stream().map(field -> field.column() + " AS " + field.viewColumn()).collect(Collectors.joining(", "));
      tables.executeSql("CREATE TEMPORARY VIEW %s AS SELECT %s FROM events WHERE event_type = %d"
          .formatted(Field.KINDS.get(kind), columns, kind));
    });
  }
}

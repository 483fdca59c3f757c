package gale.peers.flink;

import gale.peers.common.Decoder;
import gale.peers.common.Event;
import gale.peers.common.Settings;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;

/**
 * The jobs in SQL. Their input is decoded, split and looked up as for the other jobs, straight
 * into the planner's own row format. Every query gives a window's start, a text and two numbers.
 */
final class SqlJobs {
  private static final String NO_WINDOW = "CAST(NULL AS TIMESTAMP(3))";
  private static final String WORDS = "SELECT " + NO_WINDOW + ", txt, COUNT(*), 0 FROM events GROUP BY txt";
  private static final String SUM = "SELECT " + NO_WINDOW + ", txt, COUNT(*), SUM(amount) FROM events GROUP BY txt";
  private static final String YAHOO = """
      SELECT window_start, txt, COUNT(*), 0
      FROM TUMBLE(TABLE events, DESCRIPTOR(rowtime), INTERVAL '10' SECOND)
      GROUP BY txt, window_start, window_end""";
  private static final String HOT_ITEMS = """
      SELECT window_start, '', id, bids FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY bids DESC, id ASC) AS place
        FROM (
          SELECT window_start, window_end, id, COUNT(*) AS bids
          FROM HOP(TABLE events, DESCRIPTOR(rowtime), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
          GROUP BY id, window_start, window_end))
      WHERE place <= 10""";
  private static final String NEW_SELLERS = """
      SELECT p.window_start, p.txt, p.id, a.amount
      FROM (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(rowtime), INTERVAL '10' SECOND) WHERE kind = %d) p
      JOIN (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(rowtime), INTERVAL '10' SECOND) WHERE kind = %d) a
      ON p.id = a.id AND p.window_start = a.window_start AND p.window_end = a.window_end"""
      .formatted(Event.PERSON, Event.AUCTION);

  private SqlJobs() {}

  static void build(StreamExecutionEnvironment env, DataStream<Event> events) {
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.getConfig()
        .set("table.local-time-zone", "UTC")
        .set("table.exec.sink.upsert-materialize", "NONE")
        .set("table.optimizer.agg-phase-strategy", Settings.KEYS_REPEAT ? "AUTO" : "ONE_PHASE");
    Schema.Builder schema = Schema.newBuilder();
    if (Settings.JOB.equals("words") || Settings.JOB.equals("sum")) {
      tables.getConfig()
          .set("table.exec.mini-batch.enabled", "true")
          .set("table.exec.mini-batch.allow-latency", Settings.COMMIT_MILLIS + " ms")
          .set("table.exec.mini-batch.size", Settings.KEYS_REPEAT ? "1000000" : "100000");
    } else { // window operators buffer by themselves
      schema.columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)").watermark("rowtime", "SOURCE_WATERMARK()");
    }
    tables.createTemporaryView("events", rows(events), schema.build());
    tables.executeSql("CREATE TABLE digest (w TIMESTAMP(3), txt STRING, a BIGINT, b BIGINT) WITH ('connector' = 'digest')");
    String query = switch (Settings.JOB) {
      case "words" -> WORDS;
      case "sum" -> SUM;
      case "yahoo" -> YAHOO;
      case "q5" -> HOT_ITEMS;
      case "q8" -> NEW_SELLERS;
      default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
    };
    tables.createStatementSet().addInsertSql("INSERT INTO digest " + query).attachAsDataStream();
  }

  private static DataStream<RowData> rows(DataStream<Event> events) {
    FlatMapFunction<Event, RowData> convert;
    if (Settings.JOB.equals("words")) {
      convert = (e, out) -> Decoder.split(e.text, word -> out.collect(row(e, word)));
    } else {
      convert = (e, out) -> {
        if (e.kind != Event.OTHER) {
          out.collect(row(e, e.text));
        }
      };
    }
    LogicalType[] types = {new IntType(false), VarCharType.STRING_TYPE, new BigIntType(false), new BigIntType(false)};
    return events.flatMap(convert, InternalTypeInfo.of(RowType.of(types, new String[] {"kind", "txt", "id", "amount"})));
  }

  private static RowData row(Event e, String text) {
    return GenericRowData.of(e.kind, StringData.fromString(text), e.id, e.amount);
  }
}

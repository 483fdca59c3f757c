package gale.peers.flink;

import static org.apache.flink.api.common.typeinfo.Types.LONG;
import static org.apache.flink.api.common.typeinfo.Types.STRING;
import static org.apache.flink.api.common.typeinfo.Types.TUPLE;

import gale.peers.common.Decoder;
import gale.peers.common.Event;
import gale.peers.common.Ranking;
import gale.peers.common.Settings;
import java.time.Duration;
import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;

/** The jobs in the DataStream API. Only tuples and primitives cross a shuffle. */
final class StreamJobs {
  private static final Duration WINDOW = Duration.ofMillis(Settings.WINDOW_MILLIS);
  private static final Duration SLIDE = Duration.ofMillis(Settings.SLIDE_MILLIS);
  private static final TypeInformation<long[]> LONGS = PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO;
  private static final TypeInformation<Tuple2<String, Long>> PAIR = TUPLE(STRING, LONG);
  private static final TypeInformation<Tuple3<Long, String, long[]>> WINDOW_TOTAL = TUPLE(LONG, STRING, LONGS);
  private static final boolean COMBINES = Settings.VARIANT.equals("combiner");

  private StreamJobs() {}

  static void build(DataStream<Event> events) {
    switch (Settings.JOB) {
      case "words" ->
          totals(events.flatMap((e, out) -> Decoder.split(e.text, word -> out.collect(Tuple2.of(word, 0L))), PAIR));
      case "sum" -> totals(events.map(e -> Tuple2.of(e.text, e.amount), PAIR));
      case "yahoo" -> yahoo(events);
      case "q5" -> hotItems(events);
      case "q8" -> newSellers(events);
      case "orders" -> windowTotals(events, Settings.ORDER_WINDOW_MILLIS).sinkTo(RevenueSchema.sink());
      default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
    }
  }

  private static void totals(DataStream<Tuple2<String, Long>> rows) {
    DigestSink<Tuple2<String, long[]>> sink = (digest, row) -> digest.add(0, row.f0, row.f1[0], row.f1[1]);
    TypeInformation<Tuple2<String, long[]>> type = TUPLE(STRING, LONGS);
    if (COMBINES) {
      combined(rows, Combiner.NO_WINDOW).transform("totals", type, new Totals<>(new Sum.OfSubtotals())).sinkTo(sink);
    } else {
      rows.keyBy(row -> row.f0, STRING).transform("totals", type, new Totals<>(new Sum.OfAmounts())).sinkTo(sink);
    }
  }

  private static KeyedStream<Tuple3<String, Long, Long>, String> combined(
      DataStream<Tuple2<String, Long>> rows, long windowMillis) {
    TypeInformation<Tuple3<String, Long, Long>> type = TUPLE(STRING, LONG, LONG);
    return rows.transform("combiner", type, new Combiner(windowMillis)).keyBy(row -> row.f0, STRING);
  }

  /** Counts and sums the wanted events by their text, in tumbling windows. */
  private static DataStream<Tuple3<Long, String, long[]>> windowTotals(DataStream<Event> events, long windowMillis) {
    DataStream<Tuple2<String, Long>> rows =
        events.filter(e -> e.kind == Event.WANTED).map(e -> Tuple2.of(e.text, e.amount), PAIR);
    TumblingEventTimeWindows windows = TumblingEventTimeWindows.of(Duration.ofMillis(windowMillis));
    if (COMBINES) {
      return combined(rows, windowMillis).window(windows)
          .aggregate(new Sum.OfSubtotals(), new Label<String, long[]>(), LONGS, LONGS, WINDOW_TOTAL);
    }
    return rows.keyBy(row -> row.f0, STRING).window(windows)
        .aggregate(new Sum.OfAmounts(), new Label<String, long[]>(), LONGS, LONGS, WINDOW_TOTAL);
  }

  private static void yahoo(DataStream<Event> events) {
    if (COMBINES) {
      DigestSink<Tuple3<Long, String, long[]>> counts = (digest, row) -> digest.add(row.f0, row.f1, row.f2[0], 0);
      windowTotals(events, Settings.WINDOW_MILLIS).sinkTo(counts);
      return;
    }
    DigestSink<Tuple3<Long, String, Long>> sink = (digest, row) -> digest.add(row.f0, row.f1, row.f2, 0);
    events.filter(e -> e.kind == Event.WANTED).map(e -> e.text, STRING)
        .keyBy(campaign -> campaign, STRING)
        .window(TumblingEventTimeWindows.of(WINDOW))
        .aggregate(new Count<String>(), new Label<String, Long>(), LONG, LONG, TUPLE(LONG, STRING, LONG))
        .sinkTo(sink);
  }

  private static void hotItems(DataStream<Event> events) {
    DigestSink<Tuple3<Long, Long, long[]>> sink = (digest, row) -> Ranking.addTo(digest, row.f1, row.f2);
    events.filter(e -> e.kind == Event.WANTED).map(e -> e.id, LONG)
        .keyBy(auction -> auction, LONG)
        .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
        .aggregate(new Count<Long>(), new Label<Long, Long>(), LONG, LONG, TUPLE(LONG, LONG, LONG))
        .keyBy(row -> row.f0, LONG)
        .window(TumblingEventTimeWindows.of(SLIDE))
        .aggregate(new Best(), new Label<Long, long[]>(), LONGS, LONGS, TUPLE(LONG, LONG, LONGS))
        .sinkTo(sink);
  }

  private static void newSellers(DataStream<Event> events) {
    DataStream<Tuple3<Long, String, Long>> people = events.filter(e -> e.kind == Event.PERSON)
        .map(e -> Tuple3.of(e.id, e.text, e.time), TUPLE(LONG, STRING, LONG));
    DataStream<Tuple2<Long, Long>> auctions = events.filter(e -> e.kind == Event.AUCTION)
        .map(e -> Tuple2.of(e.id, e.amount), TUPLE(LONG, LONG));
    JoinFunction<Tuple3<Long, String, Long>, Tuple2<Long, Long>, Tuple4<Long, String, Long, Long>> pair =
        (person, auction) ->
            Tuple4.of(Settings.windowStart(person.f2, Settings.WINDOW_MILLIS), person.f1, person.f0, auction.f1);
    DigestSink<Tuple4<Long, String, Long, Long>> sink = (digest, row) -> digest.add(row.f0, row.f1, row.f2, row.f3);
    people.join(auctions).where(person -> person.f0, LONG).equalTo(auction -> auction.f0, LONG)
        .window(TumblingEventTimeWindows.of(WINDOW))
        .apply(pair, TUPLE(LONG, STRING, LONG, LONG))
        .sinkTo(sink);
  }
}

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
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;

/** The jobs in the DataStream API. Only tuples and primitives cross a shuffle. */
final class StreamJobs {
  private static final Duration WINDOW = Duration.ofMillis(Settings.WINDOW_MILLIS);
  private static final Duration SLIDE = Duration.ofMillis(Settings.SLIDE_MILLIS);
  private static final TypeInformation<long[]> LONGS = PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO;

  private StreamJobs() {}

  static void build(DataStream<Event> events) {
    TypeInformation<Tuple2<String, Long>> pair = TUPLE(STRING, LONG);
    switch (Settings.JOB) {
      case "words" ->
          totals(events.flatMap((e, out) -> Decoder.split(e.text, word -> out.collect(Tuple2.of(word, 0L))), pair));
      case "sum" -> totals(events.map(e -> Tuple2.of(e.text, e.amount), pair));
      case "yahoo" -> yahoo(events);
      case "q5" -> hotItems(events);
      case "q8" -> newSellers(events);
      default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
    }
  }

  private static void totals(DataStream<Tuple2<String, Long>> rows) {
    DigestSink<Tuple2<String, long[]>> sink = (digest, row) -> digest.add(0, row.f0, row.f1[0], row.f1[1]);
    TypeInformation<Tuple2<String, long[]>> type = TUPLE(STRING, LONGS);
    rows.keyBy(row -> row.f0, STRING).transform("totals", type, new Totals()).sinkTo(sink);
  }

  private static void yahoo(DataStream<Event> events) {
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

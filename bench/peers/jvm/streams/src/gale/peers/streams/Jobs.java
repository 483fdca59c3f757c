package gale.peers.streams;

import gale.peers.common.Decoder;
import gale.peers.common.Digest;
import gale.peers.common.Event;
import gale.peers.common.Ranking;
import gale.peers.common.Settings;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.QueryableStoreType;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.Stores;

/** The jobs in the Streams DSL. Each returns the function that reads its result. */
final class Jobs {
  private static final String STORE = "results";
  private static final Duration WINDOW = Duration.ofMillis(Settings.WINDOW_MILLIS);
  /**
   * Streams has no watermarks, and on a backlog a repartition topic mixes tasks that are far apart
   * in event time. A shorter grace would drop rows.
   */
  private static final Duration GRACE = Duration.ofHours(1);
  private static final Serde<long[]> LONGS = Serdes.serdeFrom((topic, longs) -> {
    ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES * longs.length);
    bytes.asLongBuffer().put(longs);
    return bytes.array();
  }, (topic, bytes) -> {
    if (bytes == null) {
      return null;
    }
    long[] longs = new long[bytes.length / Long.BYTES];
    ByteBuffer.wrap(bytes).asLongBuffer().get(longs);
    return longs;
  });

  private Jobs() {}

  static Function<KafkaStreams, Digest> build(StreamsBuilder builder) {
    KStream<byte[], Event> events =
        builder.stream(Settings.TOPIC, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray())).process(Decode::new);
    return switch (Settings.JOB) {
      case "words" -> totals(events.flatMap((key, e) -> {
        List<KeyValue<String, Long>> words = new ArrayList<>();
        Decoder.split(e.text, word -> words.add(KeyValue.pair(word, 0L)));
        return words;
      }));
      case "sum" -> totals(events.map((key, e) -> KeyValue.pair(e.text, e.amount)));
      case "yahoo" -> yahoo(events);
      case "q5" -> hotItems(builder, events);
      case "q8" -> newSellers(events);
      default -> throw new IllegalArgumentException("no job is named " + Settings.JOB);
    };
  }

  private static Function<KafkaStreams, Digest> totals(KStream<String, Long> rows) {
    shuffle(rows, Serdes.String(), Serdes.Long()).groupByKey(Grouped.with(Serdes.String(), Serdes.Long()))
        .aggregate(() -> new long[2], (key, amount, total) -> new long[] {total[0] + 1, total[1] + amount},
            Materialized.<String, long[]>as(Settings.VARIANT.equals("rocksdb")
                ? Stores.persistentTimestampedKeyValueStore(STORE) : Stores.inMemoryKeyValueStore(STORE))
                .withKeySerde(Serdes.String()).withValueSerde(LONGS));
    return streams -> {
      Digest digest = new Digest();
      each(store(streams, STORE, QueryableStoreTypes.<String, long[]>keyValueStore()).all(),
          (key, total) -> digest.add(0, key, total[0], total[1]));
      return digest;
    };
  }

  private static Function<KafkaStreams, Digest> yahoo(KStream<byte[], Event> events) {
    count(events.map((key, e) -> KeyValue.pair(e.text, 0L)), Serdes.String(), WINDOW);
    return streams -> {
      Digest digest = new Digest();
      each(store(streams, STORE, QueryableStoreTypes.<String, Long>windowStore()).all(),
          (key, views) -> digest.add(key.window().start(), key.key(), views, 0));
      return digest;
    };
  }

  private static Function<KafkaStreams, Digest> hotItems(StreamsBuilder builder, KStream<byte[], Event> events) {
    builder.addStateStore(Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(Rank.STORE), Serdes.Long(), LONGS));
    count(events.map((key, e) -> KeyValue.pair(e.id, 0L)), Serdes.Long(), Duration.ofMillis(Settings.SLIDE_MILLIS))
        .toStream().process(Rank::new, Rank.STORE);
    return streams -> {
      Map<Long, long[]> rankings = new HashMap<>();
      each(store(streams, Rank.STORE, QueryableStoreTypes.<Long, long[]>keyValueStore()).all(),
          (window, ranking) -> rankings.merge(window, ranking, Ranking::merge));
      Digest digest = new Digest();
      rankings.forEach((window, ranking) -> Ranking.addTo(digest, window, ranking));
      return digest;
    };
  }

  private static Function<KafkaStreams, Digest> newSellers(KStream<byte[], Event> events) {
    // Joins have only sliding windows, so the tumbling window is part of the key. Its start is also
    // the record's time, so that a join looks at one instant of the store.
    KStream<long[], Event> keyed = events.process(() -> new ContextualProcessor<byte[], Event, long[], Event>() {
      @Override
      public void process(Record<byte[], Event> record) {
        long start = Settings.windowStart(record.value().time, Settings.WINDOW_MILLIS);
        context().forward(new Record<>(new long[] {start, record.value().id}, record.value(), start));
      }
    });
    KStream<long[], String> people =
        shuffle(keyed.filter((key, e) -> e.kind == Event.PERSON).mapValues(e -> e.text), LONGS, Serdes.String());
    KStream<long[], Long> auctions =
        shuffle(keyed.filter((key, e) -> e.kind == Event.AUCTION).mapValues(e -> e.amount), LONGS, Serdes.Long());
    Digest digest = new Digest();
    people.join(auctions, KeyValue::pair, JoinWindows.ofTimeDifferenceAndGrace(Duration.ZERO, GRACE),
            StreamJoined.with(LONGS, Serdes.String(), Serdes.Long()).withDslStoreSuppliers(BuiltInDslStoreSuppliers.IN_MEMORY))
        .foreach((key, pair) -> {
          synchronized (digest) {
            digest.add(key[0], pair.key, key[1], pair.value);
          }
        });
    return streams -> digest;
  }

  private static <K> KTable<Windowed<K>, Long> count(KStream<K, Long> rows, Serde<K> keys, Duration slide) {
    return shuffle(rows, keys, Serdes.Long()).groupByKey(Grouped.with(keys, Serdes.Long()))
        .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE).advanceBy(slide))
        .count(Materialized.<K, Long>as(Stores.inMemoryWindowStore(STORE, Duration.ofDays(1), WINDOW, false)));
  }

  private static <K, V> KStream<K, V> shuffle(KStream<K, V> rows, Serde<K> keys, Serde<V> values) {
    return rows.peek((key, value) -> Tally.ofThread().sent++)
        .repartition(Repartitioned.with(keys, values).withNumberOfPartitions(Settings.PARALLELISM))
        .peek((key, value) -> Tally.ofThread().applied++);
  }

  private static <T> T store(KafkaStreams streams, String name, QueryableStoreType<T> type) {
    return streams.store(StoreQueryParameters.fromNameAndType(name, type));
  }

  private static <K, V> void each(KeyValueIterator<K, V> rows, BiConsumer<K, V> action) {
    try (rows) {
      rows.forEachRemaining(row -> action.accept(row.key, row.value));
    }
  }
}

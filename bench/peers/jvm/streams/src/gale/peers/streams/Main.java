package gale.peers.streams;

import gale.peers.common.Digest;
import gale.peers.common.Harness;
import gale.peers.common.Settings;
import java.util.Properties;
import java.util.function.Function;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/** Runs a job in Kafka Streams. The variant is the kind of its tables' stores: memory or rocksdb. */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Harness.run(Main::run);
  }

  private static Digest run() throws Exception {
    StreamsBuilder builder = new StreamsBuilder();
    Function<KafkaStreams, Digest> result = Jobs.build(builder);
    KafkaStreams streams = new KafkaStreams(builder.build(), properties(), new Clients());
    streams.setUncaughtExceptionHandler(failure -> {
      Harness.fail(failure);
      return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    });
    streams.start();
    Harness.await(() -> streams.state() == KafkaStreams.State.RUNNING);
    Harness.awaitStop();
    Harness.await(Tally::drained);
    return result.apply(streams);
  }

  private static Properties properties() {
    Properties p = new Properties();
    Settings.consumer().forEach((key, value) -> p.put("consumer." + key, value));
    p.put("application.id", Settings.NAME);
    p.put("bootstrap.servers", Settings.BROKER);
    p.put("state.dir", Settings.DIR.toString());
    p.put("group.protocol", "classic"); // the other one does not take its consumer from Clients
    p.put("processing.guarantee", "exactly_once_v2");
    p.put("commit.interval.ms", Settings.COMMIT_MILLIS);
    p.put("poll.ms", Math.min(100, Settings.COMMIT_MILLIS / 4));
    p.put("num.stream.threads", Settings.PARALLELISM);
    p.put("statestore.cache.max.bytes", Settings.LEAN ? 4 << 20 : 512 << 20);
    p.put("max.task.idle.ms", -1); // the results do not depend on the order of a join's sides
    p.put("producer.batch.size", Settings.LEAN ? 64 << 10 : 512 << 10);
    p.put("producer.buffer.memory", Settings.LEAN ? 4 << 20 : 64 << 20);
    p.put("producer.linger.ms", Settings.LIVE ? 5 : 100);
    p.put("producer.transaction.timeout.ms", 120_000);
    return p;
  }
}

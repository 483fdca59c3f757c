package gale.peers.storm;

import gale.peers.common.Digest;
import gale.peers.common.Positions;
import gale.peers.common.Ranking;
import gale.peers.common.Settings;
import java.util.List;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.kafka.spout.trident.KafkaTridentSpoutConfig;
import org.apache.storm.kafka.spout.trident.KafkaTridentSpoutOpaque;
import org.apache.storm.trident.TridentState;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/**
 * The jobs in Trident, each a persistent aggregate with a combiner. Trident's own windows go by
 * the clock, so an event-time window is part of the key, and is never closed or dropped.
 */
final class TridentJob implements Job {
  @Override
  public StormTopology build(Config config) {
    config.setMaxSpoutPending(3); // batches
    config.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, Settings.LIVE ? Settings.COMMIT_MILLIS : 1);
    TridentTopology topology = new TridentTopology();
    StateFactory tables = (conf, metrics, partition, partitions) -> new Table(new Memory());
    TridentState state = topology.newStream("events", spout()).parallelismHint(Settings.PARALLELISM)
        .partitionAggregate(new Fields("partition", "offset", "record"), new Decode(), new Fields("key", "value"))
        .parallelismHint(Settings.PARALLELISM)
        .groupBy(new Fields("key"))
        .persistentAggregate(tables, new Fields("value"), Settings.JOB.equals("q8") ? new Gather() : new Total(),
            new Fields("result"))
        .parallelismHint(Settings.PARALLELISM);
    if (Settings.JOB.equals("q5")) {
      state.newValuesStream().each(new Fields("key", "result"), new Rank(), new Fields());
    }
    return topology.build();
  }

  private static KafkaTridentSpoutOpaque<byte[], byte[]> spout() {
    return new KafkaTridentSpoutOpaque<>(new KafkaTridentSpoutConfig.Builder<byte[], byte[]>(Settings.BROKER, Settings.TOPIC)
        .setProp(Settings.consumer())
        .setProp("key.deserializer", ByteArrayDeserializer.class.getName())
        .setProp("value.deserializer", ByteArrayDeserializer.class.getName())
        .setRecordTranslator(record -> new Values(record.partition(), record.offset(), record.value()),
            new Fields("partition", "offset", "record"))
        .build());
  }

  @Override
  public boolean running() {
    return Memory.ALL.size() == Settings.PARALLELISM;
  }

  @Override
  public boolean drained() {
    return Batches.committed() == Positions.total();
  }

  @Override
  public Digest result() {
    Digest digest = new Digest();
    switch (Settings.JOB) {
      case "q5" -> Rank.merged().forEach((window, ranking) -> Ranking.addTo(digest, window, ranking));
      case "q8" -> Memory.each((key, values) -> addPairs(digest, (WindowKey) key, (List<?>) values));
      case "yahoo" -> Memory.each((key, total) ->
          digest.add(((WindowKey) key).window(), (String) ((WindowKey) key).key(), ((long[]) total)[0], 0));
      default -> Memory.each((key, total) -> digest.add(0, (String) key, ((long[]) total)[0], ((long[]) total)[1]));
    }
    return digest;
  }

  private static void addPairs(Digest digest, WindowKey key, List<?> values) {
    for (Object left : values) {
      if (left instanceof String name) {
        for (Object right : values) {
          if (right instanceof Long reserve) {
            digest.add(key.window(), name, (Long) key.key(), reserve);
          }
        }
      }
    }
  }
}
